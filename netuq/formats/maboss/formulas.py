"""The expressions of MaBoSS's language, worked out on numbers or on whole tables of states."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from netuq import limits
from netuq.errors import InputError, require_choice

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_CALL = r"(?!(?i:and|or|not|xor)\b)\w+\s*\("
_TOKEN = re.compile(rf"{_NUMBER}|{_CALL}|(?:\$|@\s*)?\w+|&&|\|\||[<>=!]=|\S")
_SPELLINGS = {"and": "&", "&&": "&", "or": "|", "||": "|", "xor": "^", "not": "!", "true": "1", "false": "0"}
KEYWORDS = ("node", *filter(str.isalpha, _SPELLINGS))
# From the loosest to the tightest.
_LEVELS: tuple[dict[str, Any], ...] = (
    {"^": np.logical_xor},
    {"|": np.logical_or},
    {"&": np.logical_and},
    {"==": np.equal, "!=": np.not_equal},
    {"<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal},
    {"+": np.add, "-": np.subtract},
    {"*": np.multiply, "/": np.divide},
)
_BINARY = {sign: (at, function) for at, level in enumerate(_LEVELS) for sign, function in level.items()}
# The second argument is the base.
_FUNCTIONS: dict[str, Any] = {
    "log": lambda x, base=np.e: np.log(x) / np.log(base),
    "exp": lambda x, base=np.e: np.power(base, x),
}
_UNARY: dict[str, Any] = {"!": np.logical_not, "-": np.negative, "+": np.positive}


def tokens_of(text: str) -> list[str]:
    """Names, numbers, functions with their opening bracket, and operators in one spelling each."""
    tokens = (re.sub(r"\s", "", token) for token in _TOKEN.findall(text))
    return [_SPELLINGS.get(token.lower(), token) for token in tokens]


def is_name(token: str) -> bool:
    """Whether a token is a node, a `$parameter` or an `@attribute`."""
    return re.fullmatch(r"[$@]\w+|[^\W\d]\w*", token) is not None


def evaluate(tokens: list[str], value_of: Callable[[str], Any]) -> Any:
    """The value of an expression, given that of each name."""
    parser = _Parser(tokens[::-1], value_of)
    # Only the branch of a `?` that is not taken may divide by 0.
    with np.errstate(all="ignore"):
        value = parser.choice()
    if parser.waiting:
        raise InputError(f"An operator or ';' should stand before '{parser.waiting[-1][:40]}'.")
    return value


class _Parser:
    """Precedence climbing. `waiting` holds the tokens still to read, the next one last."""

    def __init__(self, waiting: list[str], value_of: Callable[[str], Any]) -> None:
        self.waiting, self._value_of, self._depth = waiting, value_of, 0

    def choice(self) -> Any:
        self._depth += 1
        limits.require_within("The depth of a rate's brackets", self._depth, limits.FORMULA_NESTING)
        value = self._binary(0)
        if self._takes("?"):
            if_true = self.choice()
            self._require(":")
            value = np.where(value != 0, if_true, self.choice())
        self._depth -= 1
        return value

    def _binary(self, loosest: int) -> Any:
        value = self._unary()
        while self.waiting and _BINARY.get(self.waiting[-1], (-1,))[0] >= loosest:
            level, function = _BINARY[self.waiting.pop()]
            value = np.asarray(function(value, self._binary(level + 1)), dtype=float)
        return value

    def _unary(self) -> Any:
        functions = []
        while self.waiting and self.waiting[-1] in _UNARY:
            functions.append(_UNARY[self.waiting.pop()])
        value = self._operand()
        for function in reversed(functions):
            value = np.asarray(function(value), dtype=float)
        return value

    def _operand(self) -> Any:
        if self._takes("("):
            value = self.choice()
            self._require(")")
            return value
        token = self.waiting.pop() if self.waiting else ";"
        if token.endswith("("):
            return self._call(token[:-1])
        if is_name(token):
            return np.asarray(self._value_of(token), dtype=float)
        try:
            return np.asarray(float(token))
        except ValueError:
            raise InputError(f"A name or a number should stand before '{token[:40]}'.") from None

    def _call(self, function: str) -> Any:
        require_choice("function", function, list(_FUNCTIONS))
        arguments = [self.choice()]
        if self._takes(","):
            arguments.append(self.choice())
        self._require(")")
        return _FUNCTIONS[function](*arguments)

    def _takes(self, token: str) -> bool:
        if self.waiting[-1:] != [token]:
            return False
        self.waiting.pop()
        return True

    def _require(self, token: str) -> None:
        if not self._takes(token):
            raise InputError(f"A '{token}' is missing.")
