"""The manual and `--help` name only flags and files that exist, and the manual names every flag."""

import re
import runpy

import pytest
from support.command import ROOT, commands_and_flags
from support.manual import PAGES, commands, prose

FLAG = r"(?<![\w-])--?[a-zA-Z][\w-]*"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def unknown_words(line):
    """Of a `plumb` command line. COMMAND stands for any command."""
    found = re.match(r"(?:build/)?plumb ([a-z][\w-]*)?([^#|>]*)", line)
    if not found:
        return []
    command, flags = found[1] or "", commands_and_flags()
    return sorted(set(re.findall(FLAG, found[2])) - flags[command]) if command in flags else [command]


def links(page):
    """The file and the heading of each relative link."""
    text = re.sub(r"`[^`\n]*`", "code", prose(page.read_text()))
    targets = [target.partition("#") for target in re.findall(r"\]\(([^)\s]+)\)", text) if "://" not in target]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in targets]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_wrong_command_lines_are_noticed():
    assert unknown_words("plumb run a-b.onnx -i x --fast  # --slow") == ["--fast"]
    assert unknown_words("build/plumb walk") == ["walk"]


@each_page
def test_command_lines_use_flags_that_exist(page):
    text = page.read_text()
    inline = [" ".join(code.split()) for code in re.findall(r"`([^`]+)`", prose(text))]
    lines = [line for line, _ in commands(text)] + inline
    assert not {line: unknown_words(line) for line in lines if unknown_words(line)}


def test_every_help_has_examples_whose_flags_exist(plumb):
    for command in commands_and_flags():
        examples = re.findall(r"^  (plumb .*)$", plumb(*command.split(), "--help").stdout, re.MULTILINE)
        assert examples and not any(map(unknown_words, examples)), command


def test_every_command_and_flag_is_documented():
    page = ROOT / "docs" / "cli.md"
    pages = {page} | {path for path, _ in links(page) if path.suffix == ".md"}
    documented = set(re.findall(FLAG, "".join(path.read_text() for path in pages)))
    for command in commands_and_flags():
        assert f"`plumb {command}" in page.read_text()
    assert not set().union(*commands_and_flags().values()) - documented


@each_page
def test_relative_links_resolve(page):
    assert not [
        (path, anchor) for path, anchor in links(page) if not path.exists() or anchor and anchor not in anchors(path)
    ]


def test_every_page_can_be_reached_from_the_readme():
    reached, pending = set(), [PAGES[0]]
    while pending:
        reached.add(page := pending.pop())
        pending += [path for path, _ in links(page) if path in PAGES and path not in reached]
    assert not set(PAGES) - reached


def test_the_readmes_headline_speeds_are_those_of_the_results():
    speeds = re.findall(r"\d\.\d\dx", prose(PAGES[0].read_text()))
    results = (ROOT / "docs" / "benchmark-results.md").read_text()
    assert speeds and all(speed in results for speed in speeds)


def test_the_list_of_operators_is_current():
    script = runpy.run_path(ROOT / "scripts" / "operator_tables.py")
    assert script["PAGE"].read_text() == script["page"](), "run scripts/operator_tables.py"
