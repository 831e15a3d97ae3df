"""Say what the body finder makes of an armature."""

import math
from typing import Any

import bpy
from bpy.types import Action, Object

from ..bridge.anim import sampling
from ..bridge.controls.rig_reader import read_body
from ..core.anim.clip import Clip
from ..core.controls.rigify import body_clip
from ..core.math import quat, vec
from ..core.rig import stance
from ..core.rig.body.animal import find_any_body
from ..core.rig.body.extras import other_bones
from ..core.rig.reference import bearing, describe_rest

_LEG_METRES = 0.85
_UNITS = {
    "metres": 1.0,
    "decimetres": 0.1,
    "inches": 0.0254,
    "centimetres": 0.01,
    "millimetres": 1e-3,
}


def describe_armature(rig: Object, action: Action | None = None) -> dict[str, Any]:
    """Return the armature's roles, chains, other bones and doubts, as plain data."""
    bpy.context.view_layer.update()
    skeleton = read_body(rig)
    moving = action is not None or sampling.frame_range(rig) is not None
    clip = body_clip(sampling.read_clip(rig, action)) if moving else None
    # A skinned character is read at rest, as it is when it is the target.
    seen = clip if skeleton.skin is None else None
    body = find_any_body(seen.skeleton if seen else skeleton, seen)
    pose: Clip = body.playing(seen) if seen else body.rest
    up = stance.find_up(body, pose) if body.arms else "Z"
    start = pose.sampled(24).rotated(quat.between(vec.AXES[up], vec.UP))
    ahead = quat.unrotate(bearing(body, start), vec.FORWARD) * vec.FLAT
    leg, named = body.leg_length(pose), body.skeleton.real_names
    return {
        "armature": rig.name,
        "bones": len(rig.data.bones),
        "roles": {role: name for role, bone in body.roles.items() for name in named([bone])},
        "chains": {part: named(bones) for part, bones in body.parts.items() if named(bones)},
        "other_bones": {kind: named(bones) for kind, bones in other_bones(body).items()},
        "doubts": list(body.doubts),
        "rest_pose": describe_rest(body),
        "up": up,
        "facing": vec.nearest_axis(ahead),
        "leg_length": leg,
        "units": min(_UNITS, key=lambda unit: abs(math.log(leg * _UNITS[unit] / _LEG_METRES))),
        "frames": [clip.start, clip.start + len(clip) - 1] if clip else None,
        "fps": clip.fps if clip else None,
    }
