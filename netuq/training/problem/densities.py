"""The log density of a measurement, as a formula of its `residual` (observed minus predicted) and `noise`.

A censored measurement has its limit as the observed value, and counts with the probability of lying beyond
it (Tobin 1958; method M3 of Beal 2001). Each formula is NaN unless the noise is above 0.
"""

import math

from netuq.model.maths import Apply, Formula, apply, parse_formula, substitute

_ROOT_TAU = math.tau**0.5
_EXACT = {
    "normal": parse_formula(f"-0.5 * (residual / noise) * (residual / noise) - ln({_ROOT_TAU} * noise)"),
    "laplace": parse_formula("-abs(residual) / noise - ln(2 * noise)"),
}
# Far out, erfc underflows. The series is Abramowitz and Stegun's 26.2.12, and is good to 1e-10 from -30 on.
_NORMAL_TAIL = f"-0.5 * z * z - ln(-z * {_ROOT_TAU}) + ln(1 - 1 / z^2 + 3 / z^4 - 15 / z^6)"
_LOG_CDF = {
    "normal": substitute(
        parse_formula(f"piecewise({_NORMAL_TAIL}, z < -30, ln(0.5 * erfc_z))"),
        {"erfc_z": Apply("erfc", (apply("*", -(0.5**0.5), "z"),))},
    ),
    "laplace": parse_formula("piecewise(z - ln(2), z < 0, ln(1 - 0.5 * exp(-z)))"),
}
_BELOW = apply("/", "residual", apply("piecewise", "noise", apply(">", "noise", 0.0), math.nan))


def density_name(distribution: str, censored: str) -> str:
    """The key in `LOG_DENSITY`, such as `normal` or `normal <`."""
    return f"{distribution} {censored}".strip()


LOG_DENSITY: dict[str, Formula] = _EXACT | {
    density_name(distribution, side): substitute(log_cdf, {"z": z})
    for distribution, log_cdf in _LOG_CDF.items()
    for side, z in (("<", _BELOW), (">", apply("neg", _BELOW)))
}
