"""The units that headers and cells state, spelled so that two can be compared."""

import re
import unicodedata

_TIMES = {
    "ms": "msec millisecond",
    "s": "sec second",
    "min": "minute",
    "h": "hr hour",
    "d": "day",
    "week": "wk",
}
_TIME_UNITS = {word: unit for unit, words in _TIMES.items() for word in (unit, *words.split())}
_BRACKETED = re.compile(r"[(\[]([^(\[]*)[)\]]")
_STATISTIC = re.compile(
    r"mean|average|median|sd|std|sem?|(rep(licate)?|batch|gel|blot|plate)[\s._]*\d+", re.IGNORECASE
)
_PHYSICAL = re.compile(r"([fpnumk]?(M|mol|g|U|IU)|molecules|copies|cells)(/.+)?|%|AU|fold", re.IGNORECASE)


def same_spelling(unit: str) -> str:
    """A unit with `u` for micro and `M` for mol/L."""
    text = "".join(unicodedata.normalize("NFKC", unit).split()).replace("\N{GREEK SMALL LETTER MU}", "u")
    if text.replace(".", "").lower() == "au":
        return "AU"
    return re.sub("(?i)mol/L$", "M", text.rstrip("."))


def time_unit(unit: str) -> str:
    """A unit of time in its short form."""
    word = unit.strip(" .").lower()
    return _TIME_UNITS.get(word) or _TIME_UNITS.get(word.removesuffix("s"), word)


def unit_of_time_header(header: str) -> str:
    """The unit in `time (h)`, `Time..h.` or `time_hours`, or the empty text."""
    return time_unit(re.sub(r"^t(ime)?(point)?(in(?=.))?", "", re.sub(r"[\W_]", "", header.lower())))


def unit_of_header(header: str) -> str:
    """The unit in `K4 (nM)`, `K4 [nM] rep1`, `value..nM.` or `value_nM_`, or the empty text."""
    found = _BRACKETED.findall(header) or re.findall(r"(?:\.\.|_)([^._]+)[._]$", header)
    units = [text for text in found if not _STATISTIC.fullmatch(text.strip())]
    return same_spelling(units[-1]) if units else ""


def without_unit(header: str) -> str:
    """`Dose` from `Dose (mg/kg)`, and from what R makes of that, `Dose..mg.kg.`."""
    return re.sub(r"\s*[(\[][^(\[]*[)\]]$|\.\.[\w.]*\.$", "", header)


def is_physical(unit: str) -> bool:
    """Whether what stands in brackets is surely a unit, and no label such as `total`."""
    return bool(_PHYSICAL.fullmatch(unit))
