"""The capsule: a point on the ground that stands for the character, and how it may move.

The modes follow Simple Spring and Smooth Walking in Unreal's Mover. `capsule_live.py` moves the
capsule one frame at a time, and `capsule_path.py` along a whole path.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..settings import Checked, setting

# For a library that does not show them, such as one of loops alone.
USUAL_WALK = 1.3  # leg lengths a second
USUAL_ACCELERATION = 3.5  # leg lengths a second squared
USUAL_TURN_RATE = 3.5  # radians a second

SMOOTH_RESPONSE = 0.1  # seconds by which Smooth Walking lags, so that no acceleration starts dead
SPRING_RESPONSE = (0.15, 0.5)  # seconds; a quicker spring is a jolt, and a slower one drifts wide

# A slide. Speeds are multiples of the run's, so that they suit a rig of any size.
SLIDE_SLOPES = np.radians([-10.0, 0.0, 10.0, 40.0])  # downhill
SLIDE_SPEEDS = np.array([0.0, 0.27, 1.33, 2.13])  # what it tends to on each of those
SLIDE_END = 0.53  # a slower slide is over, unless the slope will speed it up
SLIDE_BRAKING = 1.33  # a second
SLIDE_ACCELERATION = 1.33  # a second
SLIDE_PUSH = 0.2  # seconds for which a slide speeds up as it begins, whatever the slope


@dataclass(frozen=True)
class CapsuleSettings(Checked):
    """Capsule.

    Leave a number at 0 to have it chosen to suit the library's clips.
    """

    movement: str = setting(
        "EXACT",
        "Movement",
        "How the path's starts, stops and corners are smoothed",
        choices={
            "EXACT": ("Exact", "Keep to the path and its timing as they are"),
            "SPRING": ("Simple Spring", "Ease every start, stop and corner over the same time"),
            "SMOOTH": ("Smooth Walking", "Limit acceleration, and slow down for corners"),
            "SLIDE": (
                "Slide",
                "Move as in Smooth Walking, but let the slope set the speed while the character "
                "slides",
            ),
        },
    )
    walk_speed: float = setting(
        0.0,
        "Walk",
        "The speed of a walk in Drive. At 0, it is measured from the library's clips",
        0,
        1e6,
        "VELOCITY",
    )
    run_speed: float = setting(
        0.0,
        "Run",
        "The top speed on foot, which also sets the speed of a slide. At 0, it is measured from "
        "the library's clips",
        0,
        1e6,
        "VELOCITY",
    )
    capsule_acceleration: float = setting(
        0.0,
        "Acceleration",
        "How quickly the character speeds up and takes corners, in scene units a second squared. "
        "At 0, it is measured from the library's clips",
        0,
        1e6,
    )
    capsule_braking: float = setting(
        0.0,
        "Braking",
        "How quickly the character slows down in Smooth Walking, in scene units a second squared. "
        "At 0, it is measured from the library's clips",
        0,
        1e6,
    )
    capsule_response: float = setting(
        0.0,
        "Response",
        "How many seconds the character takes to respond to a change of speed. Higher values are "
        "smoother. At 0, the time is chosen for you",
        0,
        2,
    )


@dataclass(frozen=True)
class Abilities:
    """What a character's clips can do, in world units, seconds and radians. 0 is not known."""

    size: float  # the leg's length
    walk: float
    run: float
    side: float  # the top speed sideways
    back: float  # and backwards
    acceleration: float
    braking: float
    turn_rate: float

    def with_settings(self, settings: CapsuleSettings) -> "Abilities":
        """Apply the user's numbers, and give usual values to what is still not known."""
        walk = settings.walk_speed or self.walk or USUAL_WALK * self.size
        run = settings.run_speed or max(self.run, walk)
        walk, usual = min(walk, run), USUAL_ACCELERATION * self.size
        return replace(
            self,
            walk=walk,
            run=run,
            side=min(self.side or walk, run),
            back=min(self.back or walk, run),
            acceleration=settings.capsule_acceleration or self.acceleration or usual,
            braking=settings.capsule_braking or self.braking or usual,
            turn_rate=self.turn_rate or USUAL_TURN_RATE,
        )

    def top_speed(self, angle: float) -> float:
        """Return the most speed at this angle from the facing: an ellipse in each half."""
        ahead = self.run if math.cos(angle) >= 0 else self.back
        return 1 / math.hypot(math.cos(angle) / ahead, math.sin(angle) / self.side)


def response_time(settings: CapsuleSettings, abilities: Abilities) -> float:
    """Return the seconds by which the critically damped spring on the velocity lags."""
    if settings.capsule_response or settings.movement != "SPRING":
        return settings.capsule_response or SMOOTH_RESPONSE
    # At this, the start of a walk peaks at the library's acceleration.
    time = 2 * abilities.walk / (math.e * abilities.acceleration)
    return time if settings.capsule_acceleration else float(np.clip(time, *SPRING_RESPONSE))


@dataclass(frozen=True)
class Slide:
    """Whether the capsule is sliding. The default is on its feet."""

    on: bool = False
    seconds: float = 0.0  # since it began
    spent: bool = False  # it ran out of speed, so only a slope or a new press starts another

    def stepped(
        self, held: bool, speed: float, descent: float, run: float, dt: float
    ) -> tuple["Slide", float]:
        """Return the slide and the speed after `dt`. On its feet, the speed is as it was.

        `descent` is the ground's fall for each unit ahead, and `run` the speed of a run.
        """
        if not held:
            return Slide(), speed
        goal = run * float(np.interp(math.atan(descent), SLIDE_SLOPES, SLIDE_SPEEDS))
        if goal < SLIDE_END * run and (self.spent or speed < SLIDE_END * run):
            return Slide(spent=self.on or self.spent), speed
        if self.seconds < SLIDE_PUSH:
            goal = run * float(SLIDE_SPEEDS[-1])
        change = min(max(goal - speed, -SLIDE_BRAKING * run * dt), SLIDE_ACCELERATION * run * dt)
        return Slide(True, self.seconds + dt), speed + change
