"""Move the capsule one frame at a time, as a player steers it.

A vector along the ground is kept as the complex number x + iy, which is quicker than an array.
Facings are azimuths, to the left of -Y, and are not wrapped.
"""

import cmath
import math
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from ..ik.spring import sprung
from ..math import vec
from ..math.vec import Array
from .capsule import Abilities, CapsuleSettings, Slide, response_time

FACING_RESPONSE = 0.25  # seconds by which the facing lags, so that a turn eases in and out
FACING_LEAD = 0.5  # seconds ahead whose travel it faces; with more, a runner would corner sideways
SLIDE_STEERING = 1.0  # radians a second, as a body on the ground can hardly turn
LONGEST_STEP = 1 / 30  # seconds; a longer one is split, so that a slow frame goes the same way
STILL = 0.02  # of a walk's speed; slower travel gives no direction to face

Value = TypeVar("Value", float, complex)


@dataclass(frozen=True, eq=False)
class Steering:
    """What the player asks for."""

    velocity: Array  # (3,) in the world; its height is not used
    facing: float | None = None  # to strafe; with None, it faces the way that it is steered
    slide: bool = False


@dataclass(frozen=True)
class CapsuleState:
    """The capsule at one moment."""

    point: complex
    height: float
    facing: float
    travel: complex = 0j  # its velocity
    acceleration: complex = 0j
    steered: complex = 0j  # the velocity that the spring follows
    turning: float = 0.0  # radians a second
    slide: Slide = Slide()  # noqa: RUF009 (it is frozen)

    @classmethod
    def at_rest(cls, place: Array, facing: float) -> "CapsuleState":
        """Stand at `place`, (3,)."""
        return cls(_flat(place), float(place[2]), facing)

    @property
    def place(self) -> Array:
        return np.array([self.point.real, self.point.imag, self.height])

    @property
    def velocity(self) -> Array:
        """The level velocity, (3,)."""
        return np.array([self.travel.real, self.travel.imag, 0.0])

    @property
    def sliding(self) -> bool:
        return self.slide.on

    def moved_to(self, place: Array) -> "CapsuleState":
        """Put it at `place`, (3,), as on to the ground, and keep its motion."""
        return replace(self, point=_flat(place), height=float(place[2]))


class Capsule:
    """Steps a CapsuleState. With no path to keep to, Exact moves as Smooth Walking does."""

    def __init__(self, settings: CapsuleSettings, abilities: Abilities) -> None:
        self.abilities = abilities.with_settings(settings)
        self._limited = settings.movement != "SPRING"
        self._response = response_time(settings, self.abilities)

    def steering(
        self, direction: Array, run: bool = False, facing: float | None = None, slide: bool = False
    ) -> Steering:
        """Ask for a walk or a run in a world `direction`, (3,), or with zero for a stop."""
        speed = self.abilities.run if run else self.abilities.walk
        if facing is not None:
            speed = min(speed, self.abilities.top_speed(float(vec.azimuth(direction)) - facing))
        return Steering(vec.unit(direction * vec.FLAT) * speed, facing, slide)

    def step(
        self, state: CapsuleState, steering: Steering, dt: float, gradient: Array | None = None
    ) -> CapsuleState:
        """Move on by `dt` seconds. `gradient` is the ground's rise for each unit of X and of Y."""
        wanted, rise = _flat(steering.velocity), 0j if gradient is None else _flat(gradient)
        count = math.ceil(dt / LONGEST_STEP - 1e-6)
        for _ in range(count):
            state = self._stepped(state, wanted, steering, rise, dt / count)
        return state

    def predict(
        self, state: CapsuleState, steering: Steering, times: Array, gradient: Array | None = None
    ) -> tuple[Array, Array]:
        """Return the places, (T, 3), and facings, (T,), at rising `times` from now, (T,)."""
        states = []
        for dt in np.diff(times, prepend=0.0).tolist():
            states.append(state := self.step(state, steering, dt, gradient))
        places = np.array([each.place for each in states]).reshape(-1, 3)
        return places, np.array([each.facing for each in states])

    def _stepped(
        self, state: CapsuleState, wanted: complex, steering: Steering, rise: complex, dt: float
    ) -> CapsuleState:
        able, speed = self.abilities, abs(state.steered)
        still = STILL * able.walk
        ahead = state.steered / speed if speed > still else cmath.rect(1, state.facing) * -1j
        descent = -(rise * ahead.conjugate()).real
        slide, speed = state.slide.stepped(steering.slide, speed, descent, able.run, dt)
        if slide.on:
            turn = cmath.phase(wanted / ahead) if abs(wanted) > still else 0.0
            steered = ahead * cmath.rect(speed, _within(turn, SLIDE_STEERING * dt))
        elif self._limited:
            change = wanted - state.steered
            slowing = (change * state.steered.conjugate()).real < 0
            most = able.braking if slowing else able.acceleration
            steered = state.steered + _within(change, most * dt)
        else:
            steered = wanted
        travel, acceleration = sprung(state.travel, state.acceleration, steered, self._response, dt)
        move = (state.travel + travel) / 2 * dt

        goal = None if slide.on else steering.facing
        if goal is None:
            lead = _within(wanted - travel, able.acceleration * FACING_LEAD)
            way = steered if slide.on else (travel + lead) * (abs(wanted) > still)
            goal = cmath.phase(way * 1j) if abs(way) > still else state.facing
        error = math.remainder(goal - state.facing, math.tau)
        turn, turning = sprung(0.0, state.turning, error, FACING_RESPONSE, dt)
        if self._limited:
            turn, turning = _within(turn, able.turn_rate * dt), _within(turning, able.turn_rate)
        height = state.height + (rise * move.conjugate()).real
        motion = travel, acceleration, steered, turning
        return CapsuleState(state.point + move, height, state.facing + turn, *motion, slide)


def _flat(vector: Array) -> complex:
    return complex(vector[0], vector[1])


def _within(value: Value, most: float) -> Value:
    return value if abs(value) <= most else value * (most / abs(value))
