"""Place the props that hang from a rig's root, and not from the hand that holds them.

Such a bone's own translation says nothing of where the character's hand is, and a root may carry
the travel on one rig and not on the other. So the bone is placed in the world.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..ik.motion import Motion
from ..math import quat, vec
from ..math.vec import FLAT, UP, Array
from ..retarget.solve import Retargeted
from ..retarget.source import SAME_FLOOR
from ..rig.body.model import Body, Limb
from ..rig.palm import palm_length, palm_offset
from ..steps.time.settings import TimeSettings
from .recipe import RETARGET_GROUPS, Recipe
from .run import Result
from .sources import StackSource
from .table import STEPS

HELD = (0.2, 0.45)  # leg lengths from the palm, over which a prop is let go


def with_props_carried(source: StackSource, recipe: Recipe) -> StackSource:
    """Place the loose props, and hang each from what carries it through the steps."""
    retargeted = source.retargeted
    if retargeted is None or not (props := list(_loose_props(retargeted))):
        return source
    motion, holders = _placed(source.motion, retargeted, props)
    time = recipe.settings(TimeSettings)
    cut = recipe.runs("time") and (time.loop or time.keep_start)
    if not (cut or _warps(recipe) or recipe.root.root_motion != "KEEP"):
        holders = {prop: bone for prop, bone in holders.items() if bone != motion.body.mover}
    skeleton = motion.body.skeleton.reparented(holders)
    body, clip = replace(motion.body, skeleton=skeleton), replace(motion.clip, skeleton=skeleton)
    return replace(source, motion=replace(motion, body=body, clip=clip))


def with_props_settled(result: Result, recipe: Recipe) -> Result:
    """Place the loose props again on the solved body, unless steps have taken that elsewhere.

    A prop that lies on the floor would otherwise bob with the hips.
    """
    retargeted = result.retargeted
    elsewhere = _warps(recipe) or result.timing or recipe.root.root_motion == "IN_PLACE"
    if elsewhere or retargeted is None:
        return result
    if not (props := list(_loose_props(retargeted))):
        return result
    return replace(result, motion=_placed(result.motion, retargeted, props)[0])


def _warps(recipe: Recipe) -> bool:
    return any(recipe.runs(name) for name in STEPS if name not in RETARGET_GROUPS)


def _loose_props(retargeted: Retargeted) -> Iterator[tuple[int, int, float]]:
    """Yield the source's bone, the character's and the weight of each chain that is loose."""
    source, body = retargeted.source.body, retargeted.motion.body
    chained = {bone for link in retargeted.links for bone in link.target}
    for link in retargeted.links:
        theirs, ours = link.source[0], link.target[0]
        sides = (source, theirs), (body, ours)
        if link.settings.translation != "SCALED" or ours in body.skeleton.connected:
            continue
        if link.name in body.parts or any(_carries(*side) for side in sides):
            continue
        on_prop = _is_loose(body, ours) and body.skeleton.parents[ours] in chained
        on_prop = on_prop and not _carries(body, body.skeleton.parents[ours])
        if any(_is_loose(*side) for side in sides) and not on_prop:
            yield theirs, ours, link.settings.weight


def _carries(body: Body, bone: int) -> bool:
    return bone in body.skeleton.with_ancestors(body.roles.values())


def _is_loose(body: Body, bone: int) -> bool:
    return body.mover not in body.skeleton.above(bone)


def _placed(
    motion: Motion, retargeted: Retargeted, props: list[tuple[int, int, float]]
) -> tuple[Motion, dict[int, int]]:
    """Put each prop in the palm that holds it, or else where it is on the floor's plan.

    Also returns the bone that each goes with for most of the clip.
    """
    source, scale, body = retargeted.source, retargeted.scale, motion.body
    leg, clip, holders = source.body.leg_length(), motion.clip, {}
    first = retargeted.motion  # whose hips keep exactly to the source's path
    floor = (
        source.origin[2]
        if abs(source.origin[2] - source.floor) < SAME_FLOOR * leg
        else source.floor
    )
    for theirs, ours, weight in props:
        path, rotation = source.clip.positions[:, theirs], first.clip.rotations[:, ours]
        beside = (path - source.body.centre(source.clip)) * scale + body.centre(first.clip)
        place = beside * FLAT + (first.floor + (path[:, 2:] - floor) * scale) * UP
        holders[ours], left = body.mover, np.ones(len(clip))
        arms = [(source.body.limbs[a.name], a) for a in body.arms if a.name in source.body.limbs]
        offsets = [path - _source_palm(retargeted, arm) for arm, _ in arms]
        for number in np.argsort([vec.norm(each).mean() for each in offsets]):
            (their_arm, arm), offset = arms[number], offsets[number]
            held = (1 - vec.smoothstep(vec.norm(offset) / leg, *HELD)) * left
            in_hand = motion.palm(arm) + offset * scale
            place = place + held[:, None] * (in_hand - place)
            left = left - held
            hands = their_arm.bones[-1], arm.bones[-1]
            if held.mean() > 0.5:
                holders[ours] = hands[1]
            if _rests_in(source.body, theirs, hands[0]) and _rests_in(body, ours, hands[1]):
                # It rests turned as the hand does, and the two rigs' hands may rest differently.
                moved = quat.inverse(source.reference.rotations[hands[0]])
                moved = quat.mul(source.clip.rotations[:, theirs], moved)
                rotation = quat.slerp(rotation, quat.mul(moved, motion.reference[hands[1]]), weight)
        start = first.clip.positions[:, ours]
        clip = clip.reposed(
            {ours: rotation}, {ours: start + weight * (place - start) - clip.positions[:, ours]}
        )
    return replace(motion, clip=clip), holders


def _source_palm(retargeted: Retargeted, arm: Limb) -> Array:
    source, hand = retargeted.source, arm.bones[-1]
    offset = palm_offset(arm, source.reference.rotations[hand], palm_length(source.body))
    path: Array = arm.joints(source.clip)[2] + quat.rotate(source.clip.rotations[:, hand], offset)
    return path


def _rests_in(body: Body, prop: int, hand: int) -> bool:
    heads = body.skeleton.heads
    return bool(vec.norm(heads[prop] - heads[hand]) < np.mean(HELD) * body.leg_length())
