"""A critically damped spring, which eases a live value that cannot see the frames ahead."""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..math.vec import Array

Value = TypeVar("Value", float, complex, Array)


def sprung(
    value: Value, rate: Value, goal: Value, lag: float, dt: float | Array
) -> tuple[Value, Value]:
    """Return the value and its rate of change after `dt` seconds, exactly for any `dt`.

    `lag` is the seconds by which it trails a goal that moves steadily.
    """
    stiffness, offset = 2 / lag, value - goal
    decay: Any = np.exp(-stiffness * dt)
    push: Any = rate + offset * stiffness
    return goal + (offset + push * dt) * decay, (rate - push * stiffness * dt) * decay


class Eased(NamedTuple):
    """A value on a spring."""

    value: Array
    rate: Array

    def towards(self, goal: Array, lag: float, dt: Array, carried: Array | float = 0.0) -> "Eased":
        """Step by `dt`, (N,). `carried` is a change that is known, and so needs no easing."""
        dt = dt.reshape(-1, *[1] * (goal.ndim - 1))
        return Eased(*sprung(self.value + carried, self.rate, goal, lag, dt))

    def at_least(self, least: Array) -> "Eased":
        rate = np.where(self.value < least, np.maximum(self.rate, 0.0), self.rate)
        return Eased(np.maximum(self.value, least), rate)
