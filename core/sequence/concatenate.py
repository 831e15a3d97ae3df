"""Lay motions of one character end to end, though they drive other bones and have other goals."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from ..ik.goal import Goal
from ..ik.motion import Motion, widened
from ..math import quat, vec
from ..math.time_filter import TimeFilter
from ..math.vec import Array
from ..rig.body.model import Body
from ..skin.cues import joined_cues
from .memo import Memo


def concatenated(motions: Sequence[Motion], whole: Body, memo: Memo) -> Motion:
    """Return one motion with all the frames of these, on all the bones that any of them has.

    `whole` is the character's body, of which each has a part. A goal that a motion lacks has no
    weight on its frames.
    """
    names = frozenset(name for motion in motions for name in motion.body.skeleton.names)
    body = memo(_part_of, whole, names)
    motions = [memo(widened, motion, body) for motion in motions]
    first, count = motions[0], sum(len(motion.clip) for motion in motions)
    rotations, positions = (vec.empty(count, len(body.skeleton), n) for n in (4, 3))
    np.concatenate([motion.clip.rotations for motion in motions], out=rotations)
    np.concatenate([motion.clip.positions for motion in motions], out=positions)
    foot_contacts = [
        replace(
            foot[0],
            heel=np.concatenate([each.heel for each in foot]),
            ball=np.concatenate([each.ball for each in foot]),
            raised=np.concatenate([each.raised for each in foot]),
            heights=np.hstack([each.heights for each in foot]),
            length=float(np.median([each.length for each in foot])),
            jointed=all(each.jointed for each in foot),
        )
        for foot in zip(*(motion.foot_contacts for motion in motions), strict=True)
    ]
    driven = frozenset().union(*(motion.driven for motion in motions))
    return replace(
        first,
        clip=replace(first.clip, rotations=rotations, positions=positions),
        time_filter=TimeFilter(first.clip.fps),
        foot_contacts=foot_contacts,
        ground_velocity=np.zeros(3),
        driven=driven,
        resting=frozenset().union(*(motion.resting for motion in motions)) - driven,
        helper_bones={
            bone: leader
            for motion in motions
            for bone, leader in motion.helper_bones.items()
            if bone not in driven or bone in first.helper_bones
        },
        source_frames=np.arange(count, dtype=float),
        goals=_all_goals(motions),
        cues=first.cues and joined_cues([motion.cues for motion in motions if motion.cues]),
    )


def _part_of(whole: Body, names: frozenset[str]) -> Body:
    return whole.subset(whole.skeleton.with_ancestors(map(whole.skeleton.index, names)))


def _all_goals(motions: Sequence[Motion]) -> tuple[Goal, ...]:
    """Return one goal over all the frames for each kind of goal that a retarget has set."""
    by_kind = [_by_kind(motion.goals) for motion in motions]
    models = {kind: goal for goals in by_kind for kind, goal in goals.items()}
    found = []
    for kind, model in models.items():
        own = [
            goals.get(kind) or _idle(model, motion)
            for goals, motion in zip(by_kind, motions, strict=True)
        ]
        weight = np.concatenate([goal.weight for goal in own])
        position = np.concatenate([goal.position for goal in own if goal.position is not None])
        found.append(replace(model, weight=weight, position=position))
    # A retarget's order: the chain's IK, then hands together, then the floor.
    return tuple(sorted(found, key=lambda g: (g.max_turn is not None, g.match.value)))


def _by_kind(goals: Sequence[Goal]) -> dict[Hashable, Goal]:
    found: dict[Hashable, Goal] = {}
    seen: Counter[Hashable] = Counter()
    for goal in goals:
        kind = goal.bone, goal.relative_to, goal.match, goal.max_turn
        found[kind, seen[kind]] = goal
        seen[kind] += 1
    return found


def _idle(model: Goal, motion: Motion) -> Goal:
    """Return a goal like `model` that has no weight, and is where the motion has its point."""
    clip = motion.clip
    limb = next(limb for limb in motion.body.limbs.values() if limb.bones[-1] == model.bone)
    point: Array = limb.joints(clip)[2] + quat.rotate(clip.rotations[:, model.bone], model.offset)
    goal = replace(model, weight=np.zeros(len(clip)), position=point, relative_to=None)
    return goal if model.relative_to is None else goal.attached_to(model.relative_to, clip)
