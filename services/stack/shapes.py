"""Build a character's shape once, for Body Contact and for its overlay."""

from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ...bridge.controls.rig_reader import read_body
from ...bridge.system.cache import Cache
from ...bridge.system.fingerprint import Fingerprint
from ...core.anim.clip import Clip
from ...core.errors import PosewrightError
from ...core.math import affine
from ...core.math.vec import Array
from ...core.retarget.source import left_of
from ...core.rig.body.animal import find_any_body
from ...core.rig.body.creature import find_walker
from ...core.rig.body.model import Body
from ...core.rig.body.partial import find_humanoid
from ...core.rig.reference import creature_reference, find_reference
from ...core.skin.outline import outline
from ...core.skin.shape import BodyShape
from ...core.stack.recipe import Recipe
from ...core.stack.sources import shape_for
from ...core.steps.body_contact.settings import BodyContactSettings
from ...properties import recipe as stored
from ...properties.stack import stack_of
from ...properties.stack_types import Stack

# Its key has all that a shape is made from, so it can outlast the other caches.
_shapes: Cache[BodyShape] = Cache(4, lasting=True)


@dataclass(frozen=True, eq=False)
class ShownShape:
    """What the sidebar and the viewport show of a shape."""

    lines: list[tuple[str, str, Array]]  # a bone, its part, and (N, 2, 3) lines in its own space
    is_standard: bool
    left_out: tuple[str, ...]


_shown: Cache[ShownShape | None] = Cache(4)


def cached_shape(body: Body, reference: Array, recipe: Recipe) -> BodyShape:
    """Do as `shape_for`, unless this character's shape has been built already."""
    margin = recipe.settings(BodyContactSettings).body_margin
    key = Fingerprint(body, reference, dict(recipe.shape or {}), margin)
    return _shapes.get(key, lambda: shape_for(body, reference, recipe))


def forget_shapes() -> None:
    _shapes.forget()


def shown_shape(target: Object, stack: Stack) -> ShownShape | None:
    """Return the shape that the stack's settings give, or None if they give an error."""
    chosen = [(item.name, item.include) for item in stack.shape_parts]
    key = Fingerprint(target.session_uid, stack.report, chosen, stack.body.body_margin)
    return _shown.get(key, lambda: _show(target, stored.read_recipe(stack)))


def _show(target: Object, recipe: Recipe) -> ShownShape | None:
    try:
        rig = read_body(target, recipe.bone_map.controls)
        if given := recipe.bone_map.parts("target"):
            body = find_humanoid(rig, left=left_of(recipe.retarget.target_facing), given=given)
        elif stack_of(target).retargets:
            body = find_any_body(rig)
        else:
            body = find_walker(Clip.at_rest(rig), recipe.foot_bones)
        reference = find_reference(body) if body.arms else creature_reference(body, body.rest)
        shape = cached_shape(body, reference.rotations, recipe)
    except PosewrightError:
        return None
    lines = []
    for bone, part, at_rest in outline(shape):
        if bone in body.skeleton.stand_ins:
            continue
        name = body.skeleton.names[bone]
        rest = np.array(target.matrix_world @ target.data.bones[name].matrix_local)
        lines.append((name, part, affine.transform(np.linalg.pinv(rest), at_rest)))
    return ShownShape(lines, shape.is_standard, shape.left_out)
