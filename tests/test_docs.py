"""Every example in the docs runs, and every link and source path in them leads somewhere."""

import doctest
import logging
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
LESSONS = sorted((ROOT / "docs" / "lessons").glob("[0-9]*.md"))
SLOW_LESSONS = ("2-store-file", "5-compaction", "6-mob")
SOURCE_FOLDERS = ("lsmkv", "tests", "bench", "examples", "docs", ".ci")

BLOCK = re.compile(
    r"^(?:<!-- needs: (\w+) -->\n)?```(python|pycon|console)\n(.*?)^```", re.M | re.S
)
FENCED = re.compile(r"^```.*?^```", re.M | re.S)
CODE = re.compile(r"`([^`]*)`")
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def each(pages, long=()):
    cases = [pytest.param(page, marks=[pytest.mark.long] * (page.stem in long)) for page in pages]
    return pytest.mark.parametrize("page", cases, ids=lambda page: str(page.relative_to(ROOT)))


def run_page(page, servers=(), edit=lambda source: source):
    """Runs a page's blocks in one namespace, without those that need a server not in `servers`.

    Console blocks run only in lessons. Those of other pages have tests beside their subject's.
    """
    text = page.read_text()
    names = {"__name__": "__main__"}
    runner = doctest.DocTestRunner(optionflags=FLAGS)  # just one, so `sys.stdout` stays the same
    for block in BLOCK.finditer(text):
        needs, language, source = block.groups()
        if needs and needs not in servers:
            continue
        line = text.count("\n", 0, block.start(3))
        if language == "python":
            exec(compile("\n" * line + edit(source), str(page), "exec"), names)
        elif language == "pycon":
            parser = doctest.DocTestParser()
            test = parser.get_doctest(edit(source), {}, f"{page.name}:{line}", str(page), line)
            test.globs = names  # not a copy, or an earlier block's functions would see old values
            assert not runner.run(test, clear_globs=False).failed
        elif page in LESSONS:
            run_console(edit(source))


def run_console(source):
    _, *steps = re.split(r"^\$ (.*)\n", source, flags=re.M)
    assert steps
    for command, expected in zip(steps[::2], steps[1::2]):
        output = shell(command)
        assert doctest.OutputChecker().check_output(expected, output, FLAGS), f"{command}\n{output}"


def shell(command):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    return subprocess.run(
        command,
        shell=True,
        env=os.environ | {"PATH": path, "LC_ALL": "C"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ).stdout


@pytest.fixture
def own_logger(monkeypatch):
    """A page may set up the `lsmkv` logger as it likes."""
    logger = logging.getLogger("lsmkv")
    level = logger.level
    monkeypatch.setattr(logger, "handlers", [logging.NullHandler()])
    yield
    logger.setLevel(level)


@each([page for page in PAGES if re.search("^```py", page.read_text(), re.M)], SLOW_LESSONS)
def test_examples_run(page, tmp_path, monkeypatch, own_logger):
    monkeypatch.chdir(tmp_path)
    run_page(page)


def test_no_two_pages_make_the_same_folder():
    """A reader runs one page's examples after another's, in one place."""
    made = r'(?:lsmkv\.open\("|lsmkv import )([\w-]+)[" ]'
    folders = [name for page in PAGES for name in {*re.findall(made, page.read_text())}]
    assert [name for name in folders if folders.count(name) > 1] == []


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    prose = CODE.sub("", FENCED.sub("", page.read_text()))
    broken = []
    for link in re.findall(r'(?:\]\(|\b(?:src|href)=")(?!\w+:)([^)"\s]+)', prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (
            anchor and target.suffix == ".md" and anchor not in anchors(target)
        ):
            broken.append(link)
    return broken


def missing_paths(page):
    """Paths from the root anywhere on the page, and the ends of paths quoted as `name.py`."""
    text = page.read_text()
    folders = "|".join(map(re.escape, SOURCE_FOLDERS))
    rooted = re.findall(rf"(?<![\w/.-])(?:{folders})/[\w./*-]*[\w*]", text)
    quoted = [c for c in CODE.findall(FENCED.sub("", text)) if re.fullmatch(r"[\w/]+\.py", c)]
    sources = [*ROOT.glob("*.py"), *(p for f in SOURCE_FOLDERS for p in (ROOT / f).rglob("*.py"))]
    return [path for path in rooted if not any(ROOT.glob(path))] + [
        end for end in quoted if end not in rooted and not any(p.match(end) for p in sources)
    ]


@each(PAGES)
def test_links_lead_to_files_and_headings(page):
    assert broken_links(page) == []


@each(PAGES)
def test_source_paths_exist(page):
    assert missing_paths(page) == []


def test_bad_links_and_paths_are_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `b`, c\n"
        "[1](page.md#a-b-c) [2](#gone) [`3`](gone.md) [4](https://example.org) `[5](code)`\n"
        '<img src="gone.png"> `lsmkv/keys.py` `hfile/bloom.py` `hfile/gone.py` in tests/gone.\n'
        "```sh\npython examples/gone.py examples/*.py\n```\n"
    )
    assert broken_links(page) == ["#gone", "gone.md", "gone.png"]
    assert missing_paths(page) == ["tests/gone", "examples/gone.py", "hfile/gone.py"]


@each(LESSONS)
def test_a_lesson_is_listed_and_ends_with_source_to_read(page):
    assert f"]({page.name})" in (page.parent / "README.md").read_text()
    heading, _, ending = page.read_text().rpartition("\n## ")[2].partition("\n")
    assert heading == "Read next"
    files = re.findall(r"\]\(([^)]+\.py)\)", ending)
    assert files
    source = "".join((page.parent / file).read_text() for file in files)
    names = [name for code in CODE.findall(ending) for name in code.split(".")]
    assert [name for name in names if not re.search(rf"(def|class) {name}\b", source)] == []
