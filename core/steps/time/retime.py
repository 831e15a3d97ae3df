"""Time: mirror a motion, trim it or cut a loop from it, and play it at a rate or along a curve."""

from dataclasses import dataclass, replace

import numpy as np

from ... import limits
from ...errors import PosewrightError
from ...ik.mirror import Plane, mirrored, start_plane
from ...ik.motion import Motion
from ...math import quat
from ...math.time_filter import TimeFilter, at, holds_in
from ...math.vec import Array
from ...settings import FootSettings
from ..context import SettingCurve, StepContext, Timing
from ..locomotion.gait import find_gait, resampled
from .loop import closed_loop
from .loop_search import Loop, find_loop, whole_loop
from .placement import started_as
from .settings import CURVE, RATES, TimeSettings

FEWEST_LOOP_FRAMES = 6  # fewer are a twitch, and are not known as a loop when they are read again
SAME_TIME = 1e-3  # frames; keys are stored in single precision
PAST_THE_END = 0.5  # frames by which a curve's handles may overshoot, unnoticed


def retime(motion: Motion, context: StepContext) -> Motion:
    """Retime the poses, goals and contacts, and leave the timing with the findings."""
    settings, name = context.settings(TimeSettings), motion.body.skeleton.name
    first, last = _trim(motion, settings)
    whole = (first, last) == (0, len(motion.clip) - 1)
    period, loop = motion.time_filter.period if whole else None, None
    if settings.loop and period is None:
        loop = _best_loop(motion, first, last, context)
        first, period = loop.cycle.first, loop.cycle.period
    elif settings.loop and period == last:
        loop = whole_loop(motion)
    if settings.loop and period is not None:
        last = first + period

    if (curve := context.keys.get(CURVE)) is not None:
        times = _along_curve(motion, curve, context) - motion.clip.start
        times, period = times if period else _held_within(times, first, last, motion, context), None
        wraps = whole or loop is not None
    else:
        times, period = _at_rate(first, last, period, settings, name)
        wraps = period is not None
    plane = start_plane(motion) if settings.mirror else None
    edit = _Edit(
        plane, loop, times, wraps, period, settings.keep_start, context.settings(FootSettings)
    )
    retimed = edit(motion)
    if retimed is not motion or curve is not None or settings.loop:
        cut = (motion.clip.start + first, motion.clip.start + last) if settings.loop else None
        context.findings.timing = Timing(motion.clip.start + times, cut, edit)
    return retimed


@dataclass(frozen=True, eq=False)
class _Edit:
    """All that Time does to a motion, once it is decided."""

    plane: Plane | None
    loop: Loop | None
    times: Array  # (N,) frames of the source, counted from 0
    wraps: bool  # they may go round a cycle
    period: int | None  # of the result
    keep_start: bool
    feet: FootSettings

    def __call__(self, source: Motion) -> Motion:
        motion, times = source, self.times
        if self.plane is not None:
            motion = mirrored(motion, self.plane)
        # The mirror image of an authored root is where the clip starts, however that is turned.
        model = motion if motion.root_path and motion.root_path.aligned else source
        if self.loop is not None:
            motion, times = closed_loop(motion, self.loop, self.feet), times - self.loop.cycle.first
        if not np.array_equal(times, np.arange(len(motion.clip))):
            cycle = motion.time_filter.period if self.wraps else None
            motion = replace(motion, time_filter=TimeFilter(motion.time_filter.fps, cycle))
            motion = _played(motion, times, self.period)
        if self.keep_start and motion is not model:
            motion = started_as(
                motion, model, squared=self.loop is not None and self.period is not None
            )
        return motion


def _trim(motion: Motion, settings: TimeSettings) -> tuple[int, int]:
    """Return the first and the last frame to use, counted from 0."""
    start, end = motion.frames[[0, -1]].tolist()
    first = max(settings.trim_start, start) if settings.use_trim_start else start
    last = min(settings.trim_end, end) if settings.use_trim_end else end
    if last < first:
        raise PosewrightError(
            f"The trim leaves '{motion.body.skeleton.name}' no frames. Its source has frames "
            f"{start} to {end}: set a Start and an End within those, with the Start first."
        )
    return first - start, last - start


def _best_loop(motion: Motion, first: int, last: int, context: StepContext) -> Loop:
    seconds, start = context.settings(TimeSettings).shortest_loop, motion.clip.start
    shortest = max(round(seconds * motion.clip.fps), FEWEST_LOOP_FRAMES)
    if (loop := find_loop(motion, first, last, shortest)) is None:
        raise PosewrightError(
            f"Frames {start + first} to {start + last} of '{motion.body.skeleton.name}' are too "
            f"few for a loop of {shortest} frames. Trim less, or lower Min Seconds."
        )
    if loop.fault:
        context.warn(
            f"The best loop is frames {start + loop.cycle.first} to {start + loop.cycle.last} of "
            f"the source, but {loop.fault}. Use a take in which the motion repeats."
        )
    return loop


def _at_rate(
    first: int, last: int, period: int | None, settings: TimeSettings, name: str
) -> tuple[Array, int | None]:
    """Return the source's time on each frame, and the result's period if it loops."""
    rate = settings.rate
    if period is None:
        count = int(np.ceil((last - first) / rate - SAME_TIME)) + 1
    else:  # the rate is nudged, so that a cycle is a whole number of frames
        frames = max(round(period / rate), 2)
        rate, count, period = period / frames, frames + (period == last - first), frames
    limits.check_made_frames(name, count if rate < 1 else 0, "Raise the rate, or trim the source.")
    played = np.arange(count) * rate
    played = played if period else np.minimum(played, last - first)
    return last - played if settings.reverse else first + played, period


def _along_curve(motion: Motion, curve: SettingCurve, context: StepContext) -> Array:
    """Return the source's frame to show on each frame, up to the curve's last key."""
    start, name = motion.clip.start, motion.body.skeleton.name
    first_key, last_key = curve.points[[0, -1], 0]
    if first_key < start - SAME_TIME:
        context.warn(
            f"The time curve has keys before frame {start}, where the result starts. Move them."
        )
    count = int(np.ceil(last_key - SAME_TIME)) - start + 1
    count = count if count > 1 and len(curve.points) > 1 else len(motion.clip)
    limits.check_made_frames(name, count, "Move the last key of the time curve earlier.")
    frames = np.broadcast_to(curve(start + np.arange(count, dtype=float)), count)
    whole = np.round(frames)
    return np.where(np.abs(frames - whole) < SAME_TIME, whole, frames)


def _held_within(
    times: Array, first: int, last: int, motion: Motion, context: StepContext
) -> Array:
    held, start = times.clip(first, last), motion.clip.start
    if len(outside := np.flatnonzero(np.abs(held - times) > PAST_THE_END)):
        context.warn(
            f"The time curve leaves the source's frames {start + first} to {start + last}, first "
            f"on frame {start + outside[0]}, so the pose is held. Keep its keys within those."
        )
    if times.max() < last - PAST_THE_END:
        context.warn(
            f"The time curve only reaches frame {start + times.max():.0f} of the source's "
            f"{start + last}. Key the rest, remove the curve, or set End to leave the rest out."
        )
    return held


def _played(motion: Motion, times: Array, period: int | None) -> Motion:
    """Return the motion at these times, (N,). A cycle travels on as they go round it."""
    origin, clock = np.zeros(3), motion.time_filter
    if clock.period is None:
        played = resampled(motion, times)
    else:
        gait = find_gait(motion)
        place = gait.path if gait.treadmill is None else gait.treadmill
        played = resampled(gait.poses, times).carried(quat.IDENTITY, origin, at(place, times))

    ends = at(times, np.arange(1.0, len(times) + 1))
    steps = ends - times
    # Filters keep to the performer's time, so that Foot IK does in slow motion as it did before.
    rate = float(np.median(np.abs(steps[steps != 0]))) if steps.any() else 1.0
    rate = min(max(rate, RATES[0]), RATES[1])
    ground = played.ground_velocity
    if ground.any():
        steady = np.ptp(steps) < 1e-9
        ground = ground * (steps[0] if steady else steps[:, None]) / rate

    foot_contacts = []
    for old, new in zip(motion.foot_contacts, played.foot_contacts, strict=True):
        stays = _throughout(old.planted, times, ends, clock.period)
        parts = {name: getattr(new, name) & stays for name in ("heel", "ball", "raised")}
        foot_contacts.append(replace(new, **parts))
    return replace(
        played,
        time_filter=TimeFilter(clock.fps / rate, period, holds_in(times)),
        ground_velocity=ground,
        foot_contacts=foot_contacts,
    )


def _throughout(planted: Array, times: Array, ends: Array, period: int | None) -> Array:
    """Tell whether a foot stays planted from each time to its end, but for half a frame.

    At a high rate a foot may lift or take a whole step between two frames, and must not be held.
    """
    lifted = np.append(0, np.cumsum(~planted[:period]))

    def lifted_until(times: Array) -> Array:
        laps, rest = np.divmod(times, period) if period else (0, times)
        total: Array = laps * lifted[-1] + np.interp(rest, np.arange(len(lifted)), lifted)
        return total

    stays: Array = np.abs(lifted_until(ends) - lifted_until(times)) <= 0.5
    return stays
