"""Make a game's clip start and end in poses that depend on nothing else in it.

Foot IK and Body Contact look at the frames around each pose, so they would correct the same pose
differently in two clips, and clips that met in the source would no longer meet.
"""

from dataclasses import replace

import numpy as np

from ..analysis.contacts import OFF_FLOOR, THROUGH_FLOOR
from ..ik.goal import Goal
from ..ik.motion import Motion
from ..ik.solver import solve
from ..math import quat, vec
from ..math.time_filter import TimeFilter
from ..math.vec import Array
from ..settings import specs
from ..skin.cues import NOTHING
from ..skin.find_cues import UNSEEN_FLESH
from ..steps.body_contact.settings import BodyContactSettings
from ..steps.context import Findings, SettingCurve, StepContext
from .recipe import Recipe
from .table import STEPS

PLANTING = {name: STEPS[name].run for name in ("feet", "body")}
LEFT_POSE = 0.1  # leg lengths; a pose that is further from an end would be spoilt by its change
SHORTEST_FADE = 0.12  # seconds over which that change dies away, so that nothing pops
FASTEST_FADE = 0.4  # leg lengths a second, so that a large change is no jerk
HELD_FRAMES = 4  # of a loop, as Body Contact corrects less at the ends of a clip that has ends
LEVEL = 0.005  # leg lengths; a ground that is this near to the floor is the floor
IDLE_SWAY = 0.4  # leg lengths; a clip in which no joint goes further only holds its pose
NOTICED = 0.005  # leg lengths; a smaller change to an end puts no skin in the body
UNCHANGED = 1e-6  # leg lengths: only rounding


def with_own_ends(solved: Motion, posed: Motion, recipe: Recipe, context: StepContext) -> Motion:
    """Ease the ends of the `solved` motion into what its first and last pose give if held still.

    `posed` is the motion before Foot IK. A motion that is fitted to a scene comes back as it is.
    """
    rise, size = context.findings.ground_rise, solved.body.leg_length()
    sloped = rise is not None and np.abs(rise).max() > LEVEL * size
    fitted = context.scene.hand_pins or context.findings.arrivals or sloped
    keyed = any(name in context.keys for step in PLANTING for name in specs(STEPS[step].settings))
    if not solved.shares_ends or fitted or keyed:
        return solved
    context, count = replace(context, findings=Findings()), len(solved.clip)

    def finish(motion: Motion) -> Motion:
        if recipe.touches is None:
            motion = _with_deep_touches(motion)
        for name in filter(recipe.runs, PLANTING):
            motion = PLANTING[name](motion, context)
        return solve(motion, recipe.feet.soft_reach)

    held = [
        finish(_held(posed, frame, recipe.feet.contact_height)) for frame in sorted({0, count - 1})
    ]
    if count < 2:
        alone = held[0]
        return replace(
            solved,
            clip=alone.clip.take(np.zeros(1, int)),
            driven=alone.driven,
            resting=alone.resting,
        )
    eased, joints = _eased_into(solved, held), [*solved.body.roles.values()]
    change = vec.norm(eased.clip.positions - solved.clip.positions).max()
    moves = vec.norm(np.ptp(solved.clip.positions[:, joints], axis=0)).max() > IDLE_SWAY * size
    # In an idle, a second correction that stops at the ends would show as a twitch.
    if recipe.runs("body") and moves and change > NOTICED * size:
        return solve(_kept_apart(eased, context), recipe.feet.soft_reach)
    return eased


def _kept_apart(motion: Motion, context: StepContext) -> Motion:
    """Move the limbs out of the body again, on all but the first and the last frame."""
    settings, frames = context.settings(BodyContactSettings), np.arange(len(motion.clip))
    seconds = np.minimum(frames, frames[::-1]) / motion.time_filter.fps
    influence = settings.body_influence * vec.smoothstep(seconds, 0, SHORTEST_FADE)
    keys = {"body_influence": SettingCurve(np.column_stack([context.start + frames, influence]))}
    apart = replace(settings, body_on_floor=False)
    groups = [apart if group is settings else group for group in context.groups]
    return PLANTING["body"](motion, replace(context, groups=groups, keys=keys))


def _fade(joints: Array, wanted: Array, size: float, fps: float) -> Array:
    """Return a weight, (F,), that falls from 1 to 0 as (F, J, 3) joints leave their first pose.

    It falls more slowly if that pose is far from the `wanted` one, (J, 3).
    """
    seconds = max(vec.norm(wanted - joints[0]).max() / size / FASTEST_FADE, SHORTEST_FADE)
    gone = vec.norm(joints - joints[0]).max(axis=1) > LEFT_POSE * size
    last = len(joints) - 1
    frames = max(int(gone.argmax()), seconds * fps) if gone.any() else last
    return 1 - vec.smoothstep(np.arange(len(joints)), 0, min(frames, last))


def _eased_into(solved: Motion, held: list[Motion]) -> Motion:
    """Make a motion start in the pose of the first `held` one, and end in that of the second."""
    clip, count, body = solved.clip, len(solved.clip), solved.body
    size, fps = body.leg_length(), solved.time_filter.fps
    wanted = replace(
        clip,
        rotations=np.stack([each.clip.rotations[0] for each in held]),
        positions=np.stack([each.clip.positions[0] for each in held]),
    )
    ends = clip.take(np.array([0, count - 1]))
    if vec.norm(wanted.positions - ends.positions).max() < UNCHANGED * size:
        return solved
    joints, (start, end) = (each.positions[:, list(body.roles.values())] for each in (clip, wanted))
    fades = _fade(joints, start, size, fps), _fade(joints[::-1], end, size, fps)[::-1]
    weights = np.stack(fades, axis=1)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1.0)

    def shifted(now: Array, first: Array, goal: Array) -> Array:
        moved: Array = now + np.tensordot(weights, goal - first, 1)
        return moved

    def turned(now: Array, first: Array, goal: Array) -> Array:
        change = quat.to_rotvec(quat.mul(quat.inverse(first), goal))
        return quat.mul(now, quat.from_rotvec(np.tensordot(weights, change, 1)))

    turns, offsets = zip(clip.local(), ends.local(), wanted.local(), strict=True)
    eased = replace(
        solved,
        clip=clip.from_local(turned(*turns), shifted(*offsets)),
        driven=solved.driven.union(*(each.driven for each in held)),
        resting=solved.resting.intersection(*(each.resting for each in held)),
    )
    # The feet are eased apart from the legs, or planted ones would drift as the knees bend.
    clips = clip, ends, wanted
    feet = (
        Goal(
            leg.bones[-1],
            np.ones(count),
            shifted(*(leg.joints(each)[2] for each in clips)),
            None if leg.end is None else turned(*(each.rotations[:, leg.end] for each in clips)),
        )
        for leg in body.legs
        if leg.upper not in solved.resting
    )
    return solve(eased.with_goals(*feet), 0.0)


def _with_deep_touches(motion: Motion) -> Motion:
    """Count a hand that is in the source's skin as touching it, however briefly it is there."""
    if (cues := motion.cues) is None:
        return motion
    deep = (cues.touching == NOTHING) & (cues.gaps.min(axis=2) < -UNSEEN_FLESH)
    touching = np.where(deep & (cues.planted == 0), cues.gaps.argmin(axis=2), cues.touching)
    return replace(motion, cues=replace(cues, touching=touching))


def _held(motion: Motion, frame: int, height: float) -> Motion:
    """Hold one pose still, with a foot that is on the floor planted even if it was moving.

    `height` is the Max Height of a contact.
    """
    held = motion.mixed(np.full((HELD_FRAMES, 1), frame), np.ones((HELD_FRAMES, 1)))
    contacts = []
    for foot in held.foot_contacts:
        lowest = foot.heights.min(axis=0)
        hangs = (lowest < -THROUGH_FLOOR) & ~foot.planted
        heel, ball = (foot.heights < OFF_FLOOR * height) & ~hangs
        contacts.append(replace(foot, heel=heel | foot.heel, ball=ball | foot.ball))
    time_filter = TimeFilter(motion.time_filter.fps, HELD_FRAMES - 1)
    return replace(
        held, foot_contacts=contacts, time_filter=time_filter, ground_velocity=np.zeros(3)
    )
