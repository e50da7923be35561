from dataclasses import replace

import numpy as np
import pytest

from pipeline.errors import UserError
from pipeline.sweep.axis import ETA, LAMBDA, parse_values, refine


@pytest.mark.parametrize(
    ("key", "given", "expected"),
    [
        ("eta", 0.1, [0.1]),
        ("eta", "1e-5..1e5", [float(f"1e{i}") for i in range(-5, 6)]),
        ("eta", "1e-3..1:20", np.geomspace(1e-3, 1, 20)),
        ("lambda", "2**-10..2**10", [2.0**i for i in range(-10, 11)]),
        ("eta", ["1.99/L", 0.3], [3.98, 0.3]),
        ("eta", "0.01/L..1/L", [0.02, 0.2, 2]),
        ("lambda", [0, "0.5*lambda_max", "lambda_max"], [0, 1, 2]),
        ("lambda", "0.02..lambda_max", [0.02, 0.2, 2]),
        ("lambda", "1..2", [1, 2]),
        ("lambda", [1, 1.0, "1..1"], [1]),
    ],
)
def test_values_with_a_unit_of_two(key, given, expected):
    np.testing.assert_allclose(
        parse_values({"eta": ETA, "lambda": LAMBDA}[key], given).values(2.0, []),
        expected,
        rtol=1e-11,
    )


@pytest.mark.parametrize(
    "given",
    [
        0,
        -1,
        "nan",
        "inf",
        "1e999",
        "9**999",
        "1..0.1",
        "0..1",
        "1..2:1",
        "1..",
        "2*lambda_max",
        True,
        None,
    ],
)
def test_a_bad_step_size_is_named(given):
    with pytest.raises(UserError, match="eta="):
        parse_values(ETA, given)


@pytest.mark.parametrize("axis", [ETA, LAMBDA], ids=["eta", "lambda"])
@pytest.mark.parametrize("least", [3e-7, 0.42, 5e4])
@pytest.mark.parametrize("high", [np.inf, 100.0])
def test_refining_finds_the_least_of_a_dip_within_the_bounds(axis, least, high):
    axis, tried = replace(axis, high=high), [0.1, 1.0, 10.0]
    while True:
        best = min(tried, key=lambda value: abs(np.log(value / least)))
        if not (new := refine(axis, tried, best, best.__eq__)):
            break
        tried = sorted(tried + new)
    assert abs(np.log(best / min(least, high))) <= np.log(axis.resolution)
    assert max(tried) <= high and len(tried) < 30
