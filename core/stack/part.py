"""Run a stack that retargets part of a body on to one of the character's own actions, the base.

The retarget runs whole, with the steps that belong to it. Its part is then put on the base, and the
warps, the pins and the figures are those of the two together.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .. import limits
from ..ik.motion import Motion
from ..math import quat, vec
from ..math.time_filter import TimeFilter, at
from ..math.vec import Array
from ..retarget.part import PartChoice, Share, bones_under, chosen_chains, laid_over
from ..rig.body.model import Body
from ..settings import PartSettings, RootSettings
from ..skin.find_cues import find_cues, supports_of
from ..skin.shape import BodyShape
from ..steps.body_contact.measure import measure_skin
from ..steps.context import SettingCurve, StepContext
from ..steps.scene import SceneInputs
from ..steps.time.retime import retime
from ..steps.time.settings import CURVE
from .events import events_of
from .figures import skin_warnings
from .props import with_props_settled
from .recipe import RETARGET_GROUPS, Recipe
from .run import Result, run
from .sources import StackSource
from .table import STEPS

MOST_NUDGE = 0.1  # of its rate, by which a cycle is fitted to the base's; more shows in its pace
MOST_GAP = np.radians(10)  # between a cycle's ends, beyond its own motion; more would pop
MOST_CYCLES = 8  # of the base, that are tried for that
# How warnings about the feet and the skin start. The retarget's own are not about what plays.
_FEET, _SKIN = ("A foot ",), ("A limb is still inside", "The body is still in the floor")
_HANDS = ("A hand cannot reach",)


@dataclass(frozen=True, eq=False)
class PartResult:
    result: Result  # whose motion counts its source's frames in the base
    reported: Result  # and the same, counting in the retarget's source
    shifted: frozenset[int]  # the bones that the part moves on their parents
    share: Share


@dataclass(frozen=True, eq=False)
class _Schedule:
    """What shows on each frame of the result. Times count from 0, and go on round a cycle."""

    base: Array  # (F,)
    part: Array
    weight: Array
    period: int | None  # of the result, if it loops


def run_part(
    source: StackSource,
    base: Motion,
    choice: PartChoice,
    recipe: Recipe,
    scene: SceneInputs,
    shapes: Callable[[Body, Array, Recipe], BodyShape],
) -> PartResult:
    """Put the chosen part of a retargeted `source` on the `base`, which has the same frame rate."""
    retargeted = source.retargeted
    assert retargeted is not None
    chosen = chosen_chains(retargeted, source.motion.body.skeleton, choice)
    travels, warps = "hips" in chosen, [name for name in STEPS if name not in RETARGET_GROUPS]
    # Limbs that will not show are neither corrected nor measured.
    idle = {limb.upper for limb in source.motion.body.limbs.values() if limb.name not in chosen}
    source = replace(source, motion=replace(source.motion, resting=source.motion.resting | idle))
    first = replace(recipe.without(*warps), root=RootSettings())
    alone = with_props_settled(run(source, first, shapes=shapes), first)

    part = alone.motion
    bones = [bone for link in retargeted.links if link.name in chosen for bone in link.target]
    repeats = travels or events_of(part, "", alone.made_loop).loops
    part = part if repeats and _closes(part, bones) else _opened(part)
    base = base if _closes(base, list(base.body.roles.values())) else _opened(base)
    plan = _schedule(base, part, choice.settings, travels)
    warnings = _timing_warnings(base, part, plan, choice.settings, travels)
    part, base = _played(part, plan.part), _played(base, plan.base)
    motion, shifted = laid_over(base, part, retargeted, chosen, plan.weight)
    # Warps retime it again, so it counts its own frames, from which both times are then read.
    motion = replace(
        motion,
        time_filter=TimeFilter(motion.clip.fps, plan.period),
        source_frames=np.arange(len(motion.clip), dtype=float),
    )

    plants = any(map(recipe.at_lod().runs, warps))
    done = [name for name in STEPS if name not in warps and not (plants and name == "feet")]
    result = run(StackSource(motion), replace(recipe.without(*done), contacts=None), scene)
    shown, frames = result.motion, result.motion.source_frames
    own = [each if plants else _with_mend(each, chosen) for each in result.warnings]
    if part.body.is_legless:  # the base's "feet" are hands
        own = [each for each in own if not each.startswith(_FEET)]
        result = replace(result, slide=None, ground_error=None, contacts=[])
        alone = replace(alone, shape=None)
    stale = _FEET + _SKIN + (() if any(arm.name in chosen for arm in part.body.arms) else _HANDS)
    warnings += [each for each in alone.warnings if not each.startswith(stale)] + own
    result = replace(
        _with_skin_figures(replace(result, warnings=warnings), alone.shape, recipe),
        motion=replace(shown, source_frames=_times(base, frames)),
        retargeted=retargeted,
        limb_error=alone.limb_error,
        source_contacts=alone.source_contacts,
        source_touches=alone.source_touches,
    )
    body = replace(shown.body, doubts=part.body.doubts)  # the base's are of steps that it skips
    times = _times(part, frames)
    shown = replace(shown, body=body, source_frames=times, source_cycle=part.source_cycle)
    theirs = retargeted.source.body.skeleton
    below = bones_under(theirs, {link.name: link.source for link in retargeted.links}, chosen)
    names = frozenset(theirs.names[bone] for bone in below)
    has_face = "head" in chosen or choice.settings.part == "WHOLE_BODY"
    share = Share(names, has_face, at(plan.weight, frames))
    return PartResult(result, replace(result, motion=shown), shifted, share)


def _closes(motion: Motion, bones: list[int]) -> bool:
    """Tell whether these bones end as they start. A head can turn with no joint moving."""
    rotations = motion.clip.take(np.array([0, 1, -2, -1]) % len(motion.clip)).local()[0][:, bones]
    step = quat.difference(rotations[::2], rotations[1::2]).max(axis=0)
    return bool((quat.difference(rotations[0], rotations[-1]) < MOST_GAP + 2 * step).all())


def _opened(motion: Motion) -> Motion:
    return replace(motion, time_filter=TimeFilter(motion.time_filter.fps))


def _schedule(base: Motion, part: Motion, settings: PartSettings, travels: bool) -> _Schedule:
    """Fit the two together in time. The result is as long as the longer, and a cycle repeats."""
    cycle, own_cycle = base.time_filter.period, part.time_filter.period
    delay = 0 if travels else settings.part_delay
    count, rate, period = max(len(base.clip), delay + len(part.clip)), 1.0, None
    is_pose, nudge = len(part.clip) == 1, 0.0 if travels else MOST_NUDGE  # steps keep their pace
    if cycle and not delay and is_pose:
        period = cycle
    elif cycle and own_cycle and not delay and (fitted := _common_cycle(cycle, own_cycle, nudge)):
        period, rate = fitted
        count = period + len(base.clip) - cycle
    limits.check_made_frames(base.body.skeleton.name, count if delay else 0, "Shorten the delay.")
    frames = np.arange(count, dtype=float)

    last = delay + len(part.clip) - 1
    ends = not (travels or own_cycle or is_pose) and last < count - 1
    ease = min(settings.part_ease, (last - delay) / 2 if ends else count)
    weight = vec.smoothstep(frames, delay - 1, delay + ease) if delay else np.ones(count)
    if ends:
        weight = weight * (1 - vec.smoothstep(frames, last - ease, last + 1))
    if cycle and ends and delay:  # it starts and ends as the base alone does
        period = cycle
    return _Schedule(frames, np.maximum(frames - delay, 0) * rate, weight, period)


def _common_cycle(base: int, part: int, nudge: float) -> tuple[int, float] | None:
    """Return the fewest frames that hold whole cycles of both, and the part's rate for that."""
    fewest = max(round(part / base), 1)
    for frames in range(fewest * base, (fewest + MOST_CYCLES) * base, base):
        if abs((rate := max(round(frames / part), 1) * part / frames) - 1) <= nudge:
            return frames, rate
    return None


def _played(motion: Motion, times: Array) -> Motion:
    """Return the motion at these times, (F,). A cycle travels on, and another holds its end."""
    start = motion.clip.start
    if motion.time_filter.period is None:
        times = times.clip(0, len(motion.clip) - 1)
    if len(motion.clip) == 1:
        return motion.mixed(np.zeros((len(times), 1), int), np.ones((len(times), 1)))
    curve = SettingCurve(start + np.column_stack([np.arange(len(times)), times]))
    groups = list(Recipe().steps.values())
    return retime(motion, StepContext(groups, {CURVE: curve}, start, SceneInputs(), ()))


def _times(motion: Motion, frames: Array) -> Array:
    """Return the source's times on these fractional frames of a motion, across a cycle's seam."""
    before = np.floor(frames + 1e-9).astype(int).clip(0, len(motion.clip) - 1)
    steps = np.diff(motion.source_frames, append=motion.source_frames[-1])
    usual = np.median(steps)
    steps = np.where(steps * usual < 0, usual, steps)
    times: Array = motion.source_frames[before] + (frames - before) * steps[before]
    return times


def _timing_warnings(
    base: Motion, part: Motion, plan: _Schedule, settings: PartSettings, travels: bool
) -> list[str]:
    """Say which of the two stops before the result does."""
    warnings = []
    held = [(base, "The character's action", "Trim the source with Time")]
    held += [(part, "The source", "Use Make Loop in Time")] if travels else []
    for motion, what, mend in held:
        moves = np.ptp(motion.clip.positions, axis=0).max() > 1e-3 * motion.body.leg_length()
        if moves and motion.time_filter.period is None and len(motion.clip) < len(plan.base):
            warnings.append(
                f"{what} is no cycle, so it holds its last pose from frame "
                f"{base.clip.start + len(motion.clip) - 1} on. {mend}, or use a longer action."
            )
    if travels and settings.part_delay:
        warnings.append(
            "A part that has the hips carries the body, so it has no Delay. Set it to 0."
        )
    return warnings


def _with_mend(warning: str, chosen: set[str]) -> str:
    """Give a warning about the feet the mend that serves when Foot IK has not run on the whole."""
    if not warning.startswith(_FEET):
        return warning
    mend = "Put Foot IK on the action that the part goes on to, and Apply that first."
    if "hips" in chosen:
        mend = "Check Foot IK and the contacts."
    elif any(name.startswith("leg") for name in chosen):
        mend = "A leg needs the hips that it stepped with, so choose Lower Body."
    return f"{warning.partition('. ')[0]}. {mend}"


def _with_skin_figures(result: Result, shape: BodyShape | None, recipe: Recipe) -> Result:
    """Measure the skin of the part and the base together, if Body Contact has run."""
    if shape is None:
        return result
    motion = result.motion
    world = motion.time_filter, motion.floor, motion.ground_velocity
    cues = find_cues(shape, motion.clip, *world, supports_of(motion.body))
    context = StepContext(
        list(recipe.steps.values()), {}, motion.clip.start, SceneInputs(), (), shape
    )
    skin = measure_skin(replace(motion, cues=cues), context)
    assert skin is not None
    on_floor = not recipe.reads("ground")  # this measure knows only the level floor
    kinds = _SKIN if on_floor else _SKIN[:1]
    warnings = [each for each in skin_warnings(skin, motion.clip) if each.startswith(kinds)]
    return replace(
        result,
        shape=shape,
        body_depth=skin.body_depth.value,
        floor_depth=skin.floor_depth.value if on_floor else None,
        warnings=result.warnings + warnings,
    )
