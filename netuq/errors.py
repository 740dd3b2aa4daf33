"""The exceptions and the warning that netuq raises."""

import difflib
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FrameType


class NetuqError(Exception):
    """The base of every error that netuq raises on purpose."""


class InputError(NetuqError, ValueError):
    """A file, name or option is wrong. The message gives the place and the remedy."""


class MissingExtraError(InputError):
    """An optional dependency is not installed. The message names the extra that brings it."""


class SimulationError(NetuqError):
    """A single run failed or did not settle, or the two engines disagree."""


class NetuqWarning(UserWarning):
    """Something that the user should know about a result that is still right."""


def warn(message: str) -> None:
    """Issue a `NetuqWarning` that points at the caller's own code."""
    import inspect

    package = str(Path(__file__).parent)
    frame: FrameType | None = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, NetuqWarning, stacklevel=level)


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join items with commas, and count those past the first `most`."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def joined(texts: Sequence[str], word: str = "and") -> str:
    """As in 'a, b and c'."""
    return f" {word} ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest ones."""
    by_folded: dict[str, list[str]] = {}
    for candidate in dict.fromkeys(known):
        by_folded.setdefault(candidate.casefold(), []).append(candidate)
    text = str(name)[:200]
    close = difflib.get_close_matches(text.casefold(), by_folded, n=3)
    if close:
        remedy = f"Did you mean {' or '.join(n for folded in close for n in by_folded[folded])}?"
    elif by_folded:
        remedy = f"Choose from {listed((n for names in by_folded.values() for n in names), 12)}."
    else:
        remedy = "There is none to choose from."
    return InputError(f"Unknown {what} '{text}'. {remedy}")


def require_choice(what: str, name: object, known: Sequence[str]) -> None:
    """Refuse a name that is not among `known`."""
    if name not in known:
        raise unknown(what, name, known)


def require_count(what: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number of at least `least`."""
    from numbers import Integral

    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{what} must be a whole number of at least {least}, not {value!r}.")


def require_probability(what: str, value: float) -> None:
    """Refuse a value outside [0, 1]."""
    if not 0 <= value <= 1:
        raise InputError(f"{what} is a probability, so it must lie in [0, 1], not {value}.")


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` (a file, sheet or row) in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        if not place:
            raise
        raise InputError(f"{place}: {error}") from None


class Problems:
    """Gathers the faults of one input, so that the user can mend them all at once."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    @contextmanager
    def at(self, place: object) -> Iterator[None]:
        """Record an `InputError` raised inside, and carry on after the block."""
        try:
            with located(place):
                yield
        except InputError as error:
            self.messages.append(str(error))

    def raise_if_any(self, most: int = 100) -> None:
        """Raise one error that lists what was recorded."""
        if len(self.messages) == 1:
            raise InputError(self.messages[0])
        if self.messages:
            rest = [f"... and {len(self.messages) - most} more"] if len(self.messages) > most else []
            lines = [f"{len(self.messages)} problems:", *self.messages[:most], *rest]
            raise InputError("\n  ".join(lines))


def counted(count: int, noun: str) -> str:
    """A number with its noun."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
