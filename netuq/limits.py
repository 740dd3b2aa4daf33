"""The largest inputs that netuq accepts. Anything past one is refused before the work starts."""

from netuq.errors import InputError

FILE_BYTES = 256 * 2**20
# A CSV or TSV file is read as a stream, so a design may be larger than other files.
TABLE_BYTES = 2**30
LINE_CHARACTERS = 2**22
UNPACKED_BYTES = 512 * 2**20
NESTING = 50_000
# libSBML recurses over XML elements, and has only the stack of the thread that calls it.
XML_NESTING = 4_000
# Antimony and libRoadRunner need time and memory that grow with the square of a formula's length.
OPERATORS = 2_000
# The formulas of observables and signals are walked by recursion.
FORMULA_NESTING = 100
SUBMODELS = 10_000
SUBMODEL_FILES = 100
# Written with AND, OR and NOT, each XOR doubles its operands.
XOR_TERMS = 20_000
# The highest level of a multi-valued species, and the nodes or edges of one drawing.
LEVEL = 100
DRAWN = 5_000
TABLE_CELLS = 50_000_000
# A sheet of a workbook is held whole, from A1 to its farthest cell.
SHEET_CELLS = 20_000_000
# The flat rules that one nested rule may become in Netflux's tables.
EXPANDED_RULES = 10_000
# The states of a node's regulators, where a file states its function case by case.
CASES = 2**20
BREAKPOINTS = 100_000
TIME_POINTS = 10_000_000
# A study file, and its values once its aliases are written out.
STUDY_CHARACTERS = 2**18
STUDY_VALUES = 100_000
SAMPLES = 100_000_000
# The knockdowns, pairs or doses of one screen.
SCREENED = 1_000_000
# SciPy's Sobol sequence has 21,201 axes, and Sobol indices need two for each parameter.
SOBOL_AXES = 10_600
# Fitting a polynomial chaos expansion holds the square of its terms: 800 MB of numbers.
CHAOS_TERMS = 10_000
CHAOS_ORDER = 12
# Numbers that one result may keep: 2 GiB of them.
KEPT_VALUES = 2**28


def require_within(what: str, size: int, limit: int, remedy: str = "") -> None:
    """Refuse a `size` above `limit`."""
    if size > limit:
        raise InputError(f"{what} is {size:,}, and netuq's limit is {limit:,}. {remedy}".rstrip())
