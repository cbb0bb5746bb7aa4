"""Another site's page can neither read nor drive the inspector."""

import re
from pathlib import Path

import pytest

import lsmkv

STATIC = Path(lsmkv.__file__).parent / "_inspector" / "static"
PUT = {"row": "a", "column": "info:a"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:8080"},
        {"Host": "127.0.0.1.other.example"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_other_sites_are_refused(play, headers):
    for path in ("/api/state", "/api/scan?table=people", "/api/download", "/static/main.js"):
        response = play.http.get(path, headers=headers)
        assert (response.status_code, list(response.json)) == (403, ["error"])
    assert play.http.post("/api/actions/put", json=PUT, headers=headers).status_code == 403
    assert play.rows() == {}


@pytest.mark.parametrize("host", ["127.0.0.1:8080", "localhost:9000", "[::1]:8080"])
def test_its_own_page_is_answered(play, host):
    headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    assert play.http.post("/api/actions/put", json=PUT, headers=headers).status_code == 200


def test_a_link_opens_the_page_and_nothing_may_frame_it(play):
    with play.http.get("/", headers={"Sec-Fetch-Site": "cross-site"}) as response:
        policy = response.headers["Content-Security-Policy"]
    assert response.status_code == 200
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy and "Access-Control-Allow-Origin" not in response.headers


def test_a_form_or_a_link_cannot_act(play):
    assert play.http.post("/api/actions/reset", data="{}").status_code == 415
    assert play.http.post("/api/rows", data='{"table": "people"}').status_code == 415
    assert play.http.get("/api/actions/reset").status_code == 405


def test_only_the_tables_files_can_be_opened(play):
    for name in ("LOCK", "CURRENT", "..", "999999.mob"):
        assert "has no file" in play.ask(f"files/{name}", 400)["error"]


def test_the_page_needs_no_network_and_builds_no_markup():
    text = "".join(path.read_text() for path in STATIC.rglob("*.*"))
    assert set(re.findall(r"https?://[^\"' ]+", text)) == {"http://www.w3.org/2000/svg"}
    assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write|eval\(", text)
