"""The README and the manual say what the product does.

The language of a code block says what happens to it. Each page runs from top to bottom in an empty folder.

| Block                        | What happens                                                       |
| `python`                     | It runs, in the namespace of the page                              |
| `sh`                         | Its `netuq` commands run, and must exit with 0                     |
| `text`, right after either   | It is compared with what that block printed                        |
| `py`, `bash`                 | For what takes long or needs the reader's files: it is only parsed |
"""

import re
import shlex
from collections import Counter
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from support import ROOT, command

import netuq as nq
from netuq import limits
from netuq.cli.app import COMMANDS

pytestmark = pytest.mark.docs

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = ROOT / "docs" / "reference.md"
NUMBER = re.compile(r"(?<![\w.])(-?\d+\.\d+)")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def inline(page):
    return [child for token in tokens(page) for child in token.children or ()]


def table_rows(page):
    """The Markdown of each cell, by row."""
    rows, previous = [], None
    for token in tokens(page):
        if token.type == "tr_open":
            rows.append([])
        elif previous == "td_open":
            rows[-1].append(token.content)
        previous = token.type
    return [row for row in rows if row]


def anchors(page):
    """The anchors that GitHub gives to headings."""
    found, seen = set(), Counter()
    for token, title in zip(tokens(page), tokens(page)[1:], strict=False):
        if token.type == "heading_open":
            text = "".join(child.content for child in title.children)
            slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return found


def commands_in(script):
    """The arguments of each `netuq` command, without any redirection."""
    for line in script.replace("\\\n", " ").splitlines():
        if line.lstrip().startswith("netuq "):
            words = shlex.split(line, comments=True)
            yield words[1 : next((at for at, word in enumerate(words) if word in (">", "|", "&&")), None)]


@cache
def commands():
    """Each command by its words, such as ("uq", "gates")."""
    return {tuple(words.split()): command(words) for words in COMMANDS}


def public_names():
    return {
        f"{prefix}.{name}": getattr(module, name)
        for prefix, module in (("nq", nq), ("nq.uq", nq.uq))
        for name in module.__all__
    }


def options_of(found):
    return {"--help"} | {name for option in found.params for name in (*option.opts, *option.secondary_opts)}


def assert_shown(printed, shown, place):
    """The words are the same, and decimals close, since another processor draws other chains."""
    printed, shown = (NUMBER.split(" ".join(text.split())) for text in (printed, shown))
    assert printed[::2] == shown[::2], place
    expected = pytest.approx([float(number) for number in shown[1::2]], rel=0.1, abs=0.011)
    assert [float(number) for number in printed[1::2]] == expected, place


def run_python(block, page, namespace):
    # The empty lines make a traceback name the line of the page.
    exec(compile("\n" * (block.map[0] + 1) + block.content, str(page), "exec"), namespace)


@each_page
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys, cli):
    monkeypatch.chdir(tmp_path)
    namespace, printed = {"__name__": "__main__"}, None
    for block in tokens(page):
        language = block.info if block.type == "fence" else None
        if language == "text" and printed is not None:
            assert_shown(printed, block.content, f"{page}:{block.map[0] + 1}")
        printed = None
        if language == "python":
            run_python(block, page, namespace)
            printed = capsys.readouterr().out
        elif language == "sh":
            printed = ""
            for arguments in commands_in(block.content):
                finished = cli(*arguments)
                assert finished.code == 0, f"netuq {shlex.join(arguments)}\n{finished.err}"
                printed += finished.out


@each_page
def test_examples_that_do_not_run_parse(page):
    for block in tokens(page):
        if block.type not in ("fence", "code_block") or block.info in ("python", "sh"):
            continue
        if block.info == "py":
            compile(block.content, str(page), "exec")
            assert set(re.findall(r"\bnq\.(?:uq\.)?\w+", block.content)) <= set(public_names())
        for arguments in commands_in(block.content if block.info != "text" else ""):
            assert block.info == "bash", f"Line {block.map[0] + 1}: commands go in an sh or a bash block."
            if arguments != ["--help"]:
                found = commands().get(tuple(arguments[:2])) or commands()[arguments[0],]
                given = {word.partition("=")[0] for word in arguments if re.match(r"--?[a-zA-Z]", word)}
                assert given <= options_of(found), arguments


@each_page
def test_links_resolve(page):
    broken = []
    for token in inline(page):
        address = token.attrGet("href") or token.attrGet("src")
        if address and not (link := urlsplit(address)).scheme:
            target = (page.parent / unquote(link.path)).resolve() if link.path else page
            if not target.exists() or (link.fragment and link.fragment not in anchors(target)):
                broken.append(address)
    assert not broken


def test_reference_lists_the_public_names_and_no_others():
    cells = " ".join(cell for row in table_rows(REFERENCE) for cell in row)
    assert set(re.findall(r"`(nq\.[\w.]+)`", cells)) == set(public_names()) - {"nq.uq"}


def test_reference_lists_the_commands_and_no_others():
    cells = " ".join(cell for row in table_rows(REFERENCE) for cell in row)
    listed = re.findall(r"`netuq((?: [a-z][a-z-]*)+)", cells)
    assert {tuple(words.split()) for words in listed} == set(commands())


def test_public_names_and_commands_have_docstrings():
    # A dataclass without a docstring is given its signature as one.
    bare = [
        name
        for name, value in public_names().items()
        if not value.__doc__ or value.__doc__.startswith(f"{value.__name__}(")
    ]
    assert bare + [words for words, found in commands().items() if not found.help] == []


@each_page
def test_names_and_options_in_the_text_exist(page):
    code = " ".join(token.content for token in inline(page) if token.type == "code_inline")
    assert set(re.findall(r"\bnq\.(?:uq\.)?\w+", code)) <= set(public_names())
    if page == REFERENCE:
        known = set().union(*map(options_of, commands().values()))
        assert set(re.findall(r"--[\w-]+", code)) <= known


def test_limits_are_those_of_the_code():
    units = {"": 1, "MiB": 2**20, "GiB": 2**30}
    stated = {}
    for _, amount, name in table_rows(ROOT / "docs" / "limits.md"):
        number, _, unit = amount.partition(" ")
        stated[name.strip("`")] = int(number.replace(",", "")) * units[unit]
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}
