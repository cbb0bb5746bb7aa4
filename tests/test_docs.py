"""Every Python example in the docs runs, and every link between pages leads somewhere."""

import doctest
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
BLOCK = re.compile(r"^(?:<!-- needs: (\w+) -->\n)?```(python|pycon)\n(.*?)^```", re.M | re.S)


def run_page(page, servers=(), edit=lambda source: source):
    """Runs a page's blocks in one namespace, without those that need a server not in `servers`."""
    text = page.read_text()
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        needs, language, source = block.groups()
        if needs and needs not in servers:
            continue
        line = text.count("\n", 0, block.start(3))
        if language == "python":
            exec(compile("\n" * line + edit(source), str(page), "exec"), names)
            continue
        test = doctest.DocTestParser().get_doctest(edit(source), names, page.name, str(page), line)
        runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
        assert not runner.run(test, clear_globs=False).failed
        names = test.globs


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
