"""The arithmetic of switches' drivers."""

import pytest

from posewright.core.controls.expressions import evaluate


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("x", 0.25),
        (" 1 - abs(x - 1)", 0.25),
        ("-x / 2 + 1.0", 0.875),
        ("x * 0.1 if x > 0 else 0", 0.025),
        ("x == 1", 0.0),
        ("not x", 0.0),
        ("max(0, min(1, 8 * x))", 1.0),
    ],
)
def test_arithmetic_is_worked_out(text, value):
    assert evaluate(text, {"x": 0.25}) == pytest.approx(value)


@pytest.mark.parametrize(
    "text", ["", "frame", "x +", "1 / (x - x)", "print(x)", "x.real", "'1'", "9 ** 9 ** 9", "1e999"]
)
def test_anything_else_is_unknown(text):
    assert evaluate(text, {"x": 0.25}) is None
