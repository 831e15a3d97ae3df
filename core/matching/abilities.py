"""Measure what a library's clips can do, and make the clips that it may lack."""

from dataclasses import replace

import numpy as np

from ..errors import PosewrightError
from ..math import vec
from ..math.vec import Array
from ..sequence.take import take_of
from ..steps.locomotion.gait import resampled
from ..steps.locomotion.rest import standing_pose
from .capsule import Abilities
from .library import REVERSED, TRAVELS, Library, LibraryClip
from .track import TICKS

MADE_STAND = "Stand (made)"  # the name of the clip that stands in for an idle
SAME_SPEED = 0.15  # the share of a speed by which a steady walk varies
PLAIN = 0.3  # of oddness beyond the least, up to which a node shows what the library can do
WALKS = 0.6  # leg lengths a second: a slower node is a start or a stop, if the library has faster
COURSES = np.radians([30, 60, 120, 150])  # from the facing: forwards, sideways and backwards
CHANGE_TICKS = 15  # over which an acceleration or a turn must last
BRISK = 90  # the percentile that counts as the most, as the very most may be a glitch
LEAST_CHANGE = 0.8  # leg lengths a second squared, or radians a second: less is only a sway
IDLE_ODDNESS = 0.8  # a stand that is odder, such as an aim or a seat, is no idle


def _plain(library: Library, nodes: Array) -> Array:
    odd = library.oddness
    plain: Array = nodes & (odd <= odd[nodes].min(initial=np.inf) + PLAIN)
    return plain


def travelling(library: Library) -> Array:
    """Return the mask of the nodes that may play and take steps that go somewhere."""
    moving = (np.abs(library.velocities) > TRAVELS) & (library.stepping > 0.5)
    nodes: Array = moving & library.usable & ~library.reversed & (library.step_lengths > 0)
    return nodes


def abilities_of(library: Library) -> Abilities:
    """Return the speeds and accelerations of the library's plain clips."""
    size, moving = library.size, travelling(library)
    if not moving.any():
        raise PosewrightError(
            "No clip of the library travels, so the character cannot follow a path. Add a walk or "
            "a run, or remove the label that excludes it."
        )
    moving = moving & library.untagged if (moving & library.untagged).any() else moving
    moving = moving & (library.oddness <= library.oddness[moving].min() + IDLE_ODDNESS)
    speeds, angles = np.abs(library.velocities), np.abs(np.angle(library.velocities))
    forwards = moving & (angles < COURSES[0])
    forwards = forwards if forwards.any() else moving
    forwards = forwards & (speeds > min(WALKS, speeds[forwards].max() / 2))

    def speed(nodes: Array, percentile: float) -> float:
        nodes = _plain(library, nodes)
        return float(np.percentile(speeds[nodes], percentile)) * size if nodes.any() else 0.0

    run = speed(forwards & library.running, 40)
    walk = speed(forwards & ~library.running, 50) or speed(forwards, 0)
    side = speed(moving & (angles > COURSES[1]) & (angles < COURSES[2]), BRISK)

    nodes = np.flatnonzero(_plain(library, library.untagged) & ~library.loops)
    per_second = TICKS / CHANGE_TICKS
    changes = (speeds[library.after(nodes, CHANGE_TICKS)] - speeds[nodes]) * per_second
    turns = np.abs(library.ahead(nodes, CHANGE_TICKS)[1]) * per_second

    def most(values: Array) -> float:
        values = values[values > LEAST_CHANGE]
        return float(np.percentile(values, BRISK)) if len(values) >= TICKS else 0.0

    back, rates = (
        speed(moving & (angles > COURSES[3]), BRISK),
        (most(changes) * size, most(-changes) * size),
    )
    return Abilities(size, walk, max(run, walk), side, back, *rates, most(turns))


def cadences(library: Library) -> tuple[float, float]:
    """Return the steps a second of the library's walks and of its runs, or of what it has."""
    moving = _plain(library, travelling(library))

    def of(gait: Array) -> float:
        nodes = moving & gait if (moving & gait).any() else moving
        return float(np.median(np.abs(library.velocities[nodes]) / library.step_lengths[nodes]))

    return of(~library.running), of(library.running)


def completed(library: Library) -> Library:
    """Add a stand and a walk backwards, made from its walk, to a library that lacks them."""
    moving = travelling(library) & library.untagged
    if not moving.any():
        return library
    plain, made = _plain(library, moving), []
    usual = np.abs(library.velocities * library.size / abilities_of(library).walk - 1)
    walking = np.exp(-((usual / SAME_SPEED) ** 2)) * plain + vec.TINY * plain
    # The clip that keeps longest to the library's walk, as a loop does for ever.
    walk = library.clips[
        int(np.bincount(library.track, walking * (1 + 9 * library.loops)).argmax()) // 2
    ]
    take, motion = walk.take(False), walk.retargeted.motion

    idle = (library.stepping == 0) & library.untagged & (library.oddness < IDLE_ODDNESS)
    if not (idle & (library.still | library.loops)).any():
        stand = replace(take.retargeted, motion=standing_pose(take.gait))
        made.append(LibraryClip.of(MADE_STAND, take_of(stand, 1, 1)))
    back = moving & (np.abs(np.angle(library.velocities)) > COURSES[2])
    if not (back & (library.oddness < library.oddness[plain].max() + IDLE_ODDNESS)).any():
        reverse = resampled(motion, np.arange(len(motion.clip), dtype=float)[::-1])
        reverse = replace(reverse, ground_velocity=-motion.ground_velocity)
        retreat = take_of(replace(take.retargeted, motion=reverse), walk.first, walk.last)
        made.append(LibraryClip.of(walk.name + REVERSED, retreat))
    return replace(library, clips=[*library.clips, *made]) if made else library
