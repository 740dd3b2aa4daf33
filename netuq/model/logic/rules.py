"""Reads logic from text: infix expressions, and Netflux's rules such as `A & !B => C`."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from netuq import limits
from netuq.errors import InputError, unknown
from netuq.model.logic.expression import FALSE, NOT, TRUE, Expression, Operator, operands

_SYMBOLS = r"[=-]+>|&&?|\|\|?|[+!()]|(?<![^\s&|+!()>])(?:AND|OR|NOT|and|or|not)(?![^\s(!])"
_MEANINGS = {"&&": "&", "+": "&", "and": "&", "||": "|", "or": "|", "not": "!", "->": "=>"}
_CONSTANTS = {"1": TRUE, "true": TRUE, "0": FALSE, "false": FALSE}


@dataclass
class _Bracket:
    """What has been read inside one pair of brackets."""

    terms: int = 0
    factors: int = 0
    negations: int = 0


class RuleParser:
    """Reads text about the given species, or about any species if none are given.

    A given species may have an operator in its name, as `Ca2+` has.
    """

    def __init__(self, species: Collection[str] | None = None) -> None:
        self._species = None if species is None else frozenset(species)
        awkward = sorted((name for name in species or () if re.search(_SYMBOLS, name)), key=len, reverse=True)
        names = "|".join(map(re.escape, awkward)) or "(?!)"
        whole_name = rf"(?<![^\s&|+!(>])(?:{names})(?=\s*(?:$|{_SYMBOLS}))"
        # The look-behind keeps a long run of dashes from being scanned again at each one.
        self._splitter = re.compile(rf"({whole_name})|((?:(?![=-])|(?<![=-]))(?:{_SYMBOLS}))")

    def expression(self, text: str) -> Expression:
        """Read infix logic. `!` binds tighter than `&`, and that tighter than `|`."""
        return self._postfix(list(self._tokens(text)))

    def rule(self, text: str) -> tuple[tuple[Expression, ...], str]:
        """Read a rule into its reactants and its product. An input rule has no reactants."""
        tokens = list(self._tokens(text))
        arrows = [at for at, (symbol, _) in enumerate(tokens) if symbol.endswith(">")]
        for at in arrows:
            if tokens[at][0] != "=>":
                raise InputError(f"The arrow '{tokens[at][0][:20]}' has no meaning in Netflux. Write '=>'.")
        if len(arrows) != 1:
            raise InputError("A rule needs exactly one '=>', as in 'A & !B => C' or '=> A'.")
        left, right = tokens[: arrows[0]], tokens[arrows[0] + 1 :]
        if len(right) != 1 or right[0][0]:
            raise InputError("A rule needs exactly one species after '=>'. Give each product its own rule.")
        reactants = operands(self._postfix(left), "and") if left else []
        return tuple(reactants), self._known(right[0][1])

    def _tokens(self, text: str) -> Iterator[tuple[str, str]]:
        """Pairs of an operator and no name, or of no operator and a name."""
        for position, piece in enumerate(self._splitter.split(text)):
            if piece and position % 3 == 2:
                yield _MEANINGS.get(piece.lower(), piece), ""
            elif piece and piece.strip():
                yield "", piece.strip()

    def _known(self, name: str) -> str:
        if self._species is None and re.search(r"[,;~^*]|\s-$", name):
            raise InputError(f"'{name[:60]}' is not a species. Write a rule as in 'A & !B => C'.")
        if self._species is not None and name not in self._species:
            raise unknown("species", name, sorted(self._species))
        return name

    def _operand(self, name: str) -> Expression:
        if name.lower() in _CONSTANTS and name not in (self._species or ()):
            return _CONSTANTS[name.lower()]
        return (self._known(name),)

    def _postfix(self, tokens: list[tuple[str, str]]) -> Expression:
        output: list[str | Operator] = []
        brackets = [_Bracket()]
        expects_operand = True

        def end_factor() -> None:
            output.extend([NOT] * brackets[-1].negations)
            brackets[-1].negations = 0
            brackets[-1].factors += 1

        def end_term() -> None:
            if brackets[-1].factors > 1:
                output.append(Operator("and", brackets[-1].factors))
            brackets[-1].factors = 0
            brackets[-1].terms += 1

        def end_bracket() -> None:
            end_term()
            if (terms := brackets.pop().terms) > 1:
                output.append(Operator("or", terms))

        for symbol, name in tokens:
            if symbol.endswith(">") or expects_operand != (symbol in ("", "!", "(")):
                wanted = "A species" if expects_operand else "'&' or '|'"
                raise InputError(f"{wanted} should stand before '{(symbol or name)[:40]}'.")
            if symbol == "!":
                brackets[-1].negations += 1
            elif symbol == "(":
                brackets.append(_Bracket())
                limits.require_within("The depth of brackets", len(brackets) - 1, limits.NESTING)
            elif symbol == ")":
                if len(brackets) == 1:
                    raise InputError("A ')' closes no bracket.")
                end_bracket()
                end_factor()
            elif symbol == "|":
                end_term()
            elif name:
                output.extend(self._operand(name))
                end_factor()
            expects_operand = symbol not in ("", ")")
        if expects_operand:
            raise InputError("A species is missing at the end of the logic.")
        if len(brackets) > 1:
            raise InputError("A '(' is never closed.")
        end_bracket()
        return tuple(output)
