"""Move the root as the clip does, at the rate, stride and steering that keep it on the capsule.

Places and velocities are complex numbers in leg lengths, as in track.py.
"""

import cmath
import math
from dataclasses import dataclass
from typing import Generic, NamedTuple

import numpy as np

from ..ik.spring import Value, sprung
from ..steps.locomotion.settings import StrideSettings
from .fit import limited

# In seconds.
CATCH_UP = 0.35  # in which the root makes good its distance from the capsule
TURN_UP = 0.25  # and its angle from the capsule's facing
GAIN_LAG = 0.12  # of the stride and the steering, so that they do not flutter
RATE_LAG = 0.12
SLIP_LAG = 0.16
LEAN_LAG = 0.25
DRAG_TIME = 0.15  # in which a root is dragged back to within SLACK

SLACK = 0.3  # leg lengths from the capsule: a root that its steps leave further off is dragged
SMALL_SPEED = 0.3  # leg lengths a second: less is a shift of weight, which a gain leaves alone
SHORT_GAIN = 0.6  # under which the legs turn less from the chest
STEER_SHARE = 0.7  # of the capsule's turn that the clip lacks, which steering makes at once
MOST_STEER = 4.0  # radians a second


class Movement(NamedTuple):
    """A place on the ground and a heading, with their change in a second."""

    place: complex
    heading: float
    velocity: complex
    turning: float


@dataclass
class _Spring(Generic[Value]):
    value: Value
    rate: Value

    def towards(self, goal: Value, lag: float, dt: float) -> Value:
        self.value, self.rate = sprung(self.value, self.rate, goal, lag, dt)
        return self.value


class LiveRoot:
    """The point on the floor that carries the pose. Its attributes are as of the last step."""

    def __init__(self, place: complex, heading: float, limits: StrideSettings) -> None:
        self.place, self.heading, self._limits = place, heading, limits
        self.own = 0j  # the clip's velocity as it faces, with what is left of the last clips'
        self.rate = self.stride = 1.0
        self.slip = 0.0  # radians from the chest to the legs
        self.swerve = 0.0  # the acceleration to the left that steering adds, a second squared
        self._left_over, self._left_turn, self._lag = _Spring(0j, 0j), _Spring(0.0, 0.0), 1.0
        self._gain, self._rate, self._slip = _Spring(1.0, 0.0), _Spring(1.0, 0.0), _Spring(0.0, 0.0)
        self._steer, self._swerve, self._glide = (_Spring(0.0, 0.0) for _ in range(3))

    def jump(self, velocity: complex, turning: float, lag: float) -> None:
        """Inertialise a jump, given how much faster the old clip moves and turns than the new."""
        self._left_over.value += velocity
        self._left_turn.value += turning
        self._lag = lag

    def step(
        self,
        capsule: Movement,
        own: tuple[complex, float],
        stepping: float,
        dt: float,
        *,
        step_share: float = 1.0,
        held: bool = False,
        sliding: bool = False,
    ) -> None:
        """Move on by `dt` seconds, at the end of which the capsule is as given.

        `own` is the clip's velocity and turning, and `stepping`, from 0 to 1, whether its feet
        take steps. `step_share` is how much a slope shortens those. In a slide, the root goes with
        the capsule whatever the clip does.
        """
        limits, facing = self._limits, cmath.rect(1, self.heading)
        self.own = own[0] + self._left_over.towards(0j, self._lag, dt)
        turning = own[1] + self._left_turn.towards(0.0, self._lag, dt)
        glide = self._glide.towards(float(sliding), GAIN_LAG, dt)
        error = capsule.place - capsule.velocity * dt - self.place
        needed = capsule.velocity + error / CATCH_UP

        # The gain is the least-squares answer to the velocity that is needed.
        weight = stepping * (not sliding)
        gain = weight * self.own.conjugate() * needed / facing + SMALL_SPEED**2
        gain /= weight * abs(self.own) ** 2 + SMALL_SPEED**2
        size, slip = limited(np.array(gain), limits.max_rate * limits.max_step)
        # Steps that go nowhere have no direction, and the legs would flail after one.
        self.slip = self._slip.towards(float(slip * min(size / SHORT_GAIN, 1.0)), SLIP_LAG, dt)
        pace = max(self._gain.towards(float(size), GAIN_LAG, dt), 0.0)
        rate = min(max(math.sqrt(pace / step_share), limits.min_rate), limits.max_rate)
        self.rate = max(self._rate.towards(0.0 if held else rate, RATE_LAG, dt), 0.0)
        self.stride = min(pace / rate, limits.max_step)

        turning *= self.rate
        off = math.remainder(capsule.heading - self.heading, math.tau)
        steer = (STEER_SHARE * (capsule.turning - turning) + off / TURN_UP) * max(stepping, glide)
        steer = self._steer.towards(min(max(steer, -MOST_STEER), MOST_STEER), GAIN_LAG, dt)
        turn = (turning + steer) * dt
        own_way = self.own * cmath.rect(self.rate * self.stride, self.slip + turn / 2)
        velocity = own_way * facing + glide * (needed - own_way * facing)
        self.swerve = self._swerve.towards(steer * (velocity / facing).real, LEAN_LAG, dt)
        self.place, self.heading = self.place + velocity * dt, self.heading + turn

        if (distance := abs(error := capsule.place - self.place)) > SLACK:
            self.place += error * (1 - SLACK / distance) * -math.expm1(-dt / DRAG_TIME)
