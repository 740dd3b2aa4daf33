"""The YAML of studies, problems and PEtab, as plain values that know their lines. Nothing is ever run."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import yaml

from netuq import limits
from netuq.errors import InputError, Problems, unknown

# YAML 1.2's scalars. By 1.1's, which PyYAML follows, the species NO would be false and 1e5 would be text.
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None, ".inf": float("inf")}
_INTEGER = re.compile(r"[+-]?(?:0|[1-9](?:_?\d){0,39})", re.ASCII)
_NUMBER = re.compile(r"[+-]?(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][+-]?\d+)?", re.ASCII)
_PLAIN_TAGS = ("tag:yaml.org,2002:str", "tag:yaml.org,2002:seq", "tag:yaml.org,2002:map")
_DEPTH = 20


class Section(dict[str, Any]):
    """A mapping of the file, with the place where it starts and that of each key."""

    def __init__(self, start: str) -> None:
        super().__init__()
        self.start = start
        self.places: dict[str, str] = {}

    def place(self, key: str) -> str:
        """Where a key stands, or where it is missing."""
        return self.places.get(key, self.start)

    def over(self, base: Section, only: Iterable[str] | None = None) -> Section:
        """This section, with the keys of another (or `only` some) wherever it has none of its own."""
        merged = Section(self.start)
        merged.update({key: base[key] for key in base if only is None or key in only}, **self)
        merged.places = base.places | self.places
        return merged

    def refuse_unknown(self, known: Iterable[str], what: str, problems: Problems) -> None:
        """Record each key that is not among `known`, with the nearest that are."""
        for key in self:
            with problems.at(self.place(key)):
                if key not in known:
                    raise unknown(what, key, known)


def parse(text: str, name: str, remedy: str = "") -> Section:
    """The mapping that a YAML text holds. `remedy` is for a text that holds none."""
    limits.require_within(f"The length of {name}", len(text), limits.STUDY_CHARACTERS)
    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        begun = error.context_mark and error.context_mark.line != mark.line
        context = f" ({error.context} from line {error.context_mark.line + 1})" if begun else ""
        raise InputError(
            f"{name}, line {mark.line + 1}: {error.problem}{context}. Indent with spaces, and put text that "
            "holds ': ' in quotes."
        ) from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{name} cannot be read as YAML. {remedy}".strip()) from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{name} holds no lines of the form 'key: value'. {remedy}".strip())
    return _Reader(name).section(root, 0)


class _Reader:
    def __init__(self, name: str) -> None:
        self.name, self.count = name, 0

    def place(self, node: Any) -> str:
        return f"{self.name}, line {node.start_mark.line + 1}"

    def value(self, node: Any, depth: int, bracketed: bool) -> Any:
        # Aliases can make a short text stand for any number of values, or for itself.
        self.count += 1
        if self.count > limits.STUDY_VALUES or depth > _DEPTH:
            raise InputError(f"{self.place(node)}: the file nests too deeply, or holds too many values.")
        if node.tag not in _PLAIN_TAGS:
            raise InputError(
                f"{self.place(node)}: only plain values are read, and no tag such as '{node.tag[:60]}'. "
                "Put text that starts with '!' in quotes."
            )
        if isinstance(node, yaml.MappingNode):
            return self.section(node, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, depth + 1, node.flow_style) for item in node.value]
        text = self.text(node)
        if node.style:
            return text
        if bracketed and text.count("(") > text.count(")"):
            raise InputError(
                f"{self.place(node)}: in brackets, a comma ends '{text}'. Put the whole value in quotes."
            )
        if _INTEGER.fullmatch(text):
            return int(text)
        return float(text) if _NUMBER.fullmatch(text) else _WORDS.get(text.lower(), text)

    def text(self, node: Any) -> str:
        """A scalar. As in JSON, an escaped character may be written in two halves."""
        try:
            return str(node.value.encode("utf-16", "surrogatepass").decode("utf-16"))
        except UnicodeDecodeError:
            raise InputError(f"{self.place(node)}: an escape with \\u stands for no character.") from None

    def section(self, node: Any, depth: int) -> Section:
        section, base = Section(self.place(node)), Section("")
        for key_node, value_node in node.value:
            place = self.place(key_node)
            if not isinstance(key_node, yaml.ScalarNode):
                raise InputError(f"{place}: a key is a word, not a list or a mapping.")
            key = self.text(key_node)
            if key in section:
                raise InputError(
                    f"{place}: '{key}' is given twice. Keep one, or start a new entry with '- '."
                )
            value = self.value(value_node, depth, node.flow_style)
            merged = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(item, Section) for item in merged):
                for item in merged:
                    base = base.over(item)
            else:
                section[key], section.places[key] = value, place
        return section.over(base)
