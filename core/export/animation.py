"""One clip as a file holds it: keys on nodes, and the events that a game needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..analysis.contacts import Contact
from ..math.vec import Array

WEIGHTS = "weights"  # the path of a mesh's morph targets; the others are the fields of Transforms


@dataclass(frozen=True, eq=False)
class Curve:
    """One property of a node. It is interpolated linearly between the frames in `keys`."""

    node: int
    path: str
    values: Array  # (F, n) on every frame, or (1, n) if it never changes
    keys: Array  # (K,) counted from 0
    default: Array  # (n,) what the node has without this curve


@dataclass(frozen=True)
class Events:
    """When the feet are planted, in the frames of the clip's action, and whether the clip loops."""

    contacts: Sequence[Contact] = ()
    loops: bool = False

    def stretched(self, start: float, factor: float, to: float | None = None) -> "Events":
        """Scale their times about the frame `start`, and move that frame `to` another."""

        def frame(own: int) -> int:
            return round((start if to is None else to) + (own - start) * factor)

        contacts = [Contact(c.leg, frame(c.start), frame(c.end)) for c in self.contacts]
        return Events(contacts, self.loops)

    def between(self, first: int, last: int) -> "Events":
        """Keep what is on these frames, and count frames from `first`."""
        inside = [each for each in self.contacts if each.start <= last and each.end >= first]
        moved = [Contact(c.leg, max(c.start - first, 0), min(c.end, last) - first) for c in inside]
        return Events(sorted(moved, key=lambda each: (each.start, each.leg)), self.loops)


@dataclass(frozen=True, eq=False)
class Animation:
    """A clip that starts at time 0."""

    name: str
    fps: float
    frames: int
    curves: Sequence[Curve]
    events: Events

    @property
    def seconds(self) -> float:
        return (self.frames - 1) / self.fps

    def described(self) -> dict[str, Any]:
        """Return its rate and events as plain data, with times in seconds."""
        contacts = [
            {"leg": c.leg, "start": round(c.start / self.fps, 5), "end": round(c.end / self.fps, 5)}
            for c in self.events.contacts
        ]
        return {"version": 1, "fps": self.fps, "loop": self.events.loops, "contacts": contacts}


def with_same_curves(animations: Sequence[Animation]) -> list[Animation]:
    """Key in every clip what any clip keys, so that no pose carries over from one to the next."""
    held = {
        (curve.node, curve.path): replace(curve, values=curve.default[None], keys=np.zeros(1, int))
        for animation in animations
        for curve in animation.curves
    }
    return [
        replace(each, curves=[*(held | {(c.node, c.path): c for c in each.curves}).values()])
        for each in animations
    ]


def full_length(animation: Animation, spare: Curve) -> Animation:
    """Have a curve reach the last frame, since engines take a clip's length from its keys.

    `spare` is a constant curve to use if the clip has none.
    """
    curves, last = list(animation.curves) or [spare], animation.frames - 1
    if not any(curve.keys[-1] == last for curve in curves):
        values = np.repeat(curves[0].values, animation.frames, axis=0)
        curves[0] = replace(curves[0], values=values, keys=np.array([0, last]))
    return replace(animation, curves=curves)
