"""Move a pose to a different rig through the retargeter."""

from dataclasses import replace

import numpy as np

from ..anim.channels import Channels, ObjectMotion, to_local, to_world
from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..ik.motion import adopted_bones
from ..math import quat, rotation_modes
from ..retarget.chains import BoneMap, automatic_chains
from ..rig.body.extras import toes_of, twist_bones
from ..rig.body.find import find_body
from ..rig.reference import find_reference, stands_at_rest
from ..rig.sole import find_soles, standing_height
from ..stack.recipe import Recipe, with_settings
from ..stack.run import run
from ..stack.sources import from_retarget
from .model import REST, Pose, Values, filled


def as_clip(pose: Pose, skeleton: Skeleton, fps: float) -> Clip:
    """Put a pose on a skeleton, as a clip in world space. Bones that it lacks are at rest."""
    channels = {}
    for bone, name in enumerate(skeleton.names):
        location = pose.bones.get(name, {}).get(".location", np.zeros(3))
        rotation = quat.IDENTITY
        if name in pose.bones and (found := pose.rotation(name, "QUATERNION")):
            mode, values = found
            rest = REST["." + rotation_modes.channel(mode)]
            rotation = rotation_modes.decode(filled(values, rest), mode)
        channels[bone] = Channels(filled(location, 0.0) * pose.scale, rotation)
    object_motion = ObjectMotion(quat.IDENTITY, skeleton.origin)
    return Clip(skeleton, *to_world(skeleton, len(pose), channels, object_motion), fps)


def transfer(pose: Pose, source: Skeleton, rig: Skeleton, scale: float, fps: float) -> Pose:
    """Retarget a pose from the `source` skeleton to `rig`, whose object has this `scale`.

    Only the chains that have a bone in the pose are posed.
    """
    source_body, target_body = find_body(source), find_body(rig)
    has_legs = {source_body.hips, *(leg.upper for leg in source_body.legs)} <= {
        bone for bone, name in enumerate(source.names) if name in pose.bones
    }
    source_heading, target_heading = (b.heading(b.rest)[0] for b in (source_body, target_body))
    settings = {
        "turn": float(target_heading - source_heading),
        "source_up": "Z",
        "skip_t_pose": False,
        "foot_ik": has_legs,
    }
    if stands_at_rest(source_body):  # or a leap would be set down on the floor
        soles = find_soles(source_body, find_reference(source_body).rotations)
        settings["source_floor"] = standing_height(source_body, soles)
    recipe = with_settings(
        Recipe(bone_map=BoneMap(automatic_chains(source_body, target_body))), settings
    )
    result = run(from_retarget(as_clip(pose, source, fps), rig, recipe), recipe)
    assert result.retargeted is not None

    body, clip = result.motion.body, result.motion.clip
    posed: set[int] = set()
    for link in result.retargeted.links:
        if any(source.names[bone] in pose.bones for bone in link.source):
            posed.update(link.target)
            if link.name == "hips":
                posed.add(body.mover)
            if limb := body.limbs.get(link.name):
                posed |= {each.bone for each in twist_bones(body, limb)}
                posed |= set(toes_of(body, limb) if has_legs else ())
    real = rig.arranged_as(clip.skeleton)
    chained = body.skeleton.with_ancestors(b for k in result.retargeted.links for b in k.target)
    for bone in map(real.index, adopted_bones(rig, result.motion)):
        # The armature would leave it behind, or where its own parents happen to be.
        if bone in posed or (bone not in chained and posed.intersection(body.skeleton.above(bone))):
            posed |= {bone, *real.above(bone)}.difference(chained)
    bones: dict[str, Values] = {}
    for bone in sorted(posed):
        local = to_local(real, clip, ObjectMotion(quat.IDENTITY, rig.origin), bone)
        values = {".location": local.location / scale, ".rotation_quaternion": local.rotation}
        bones[real.names[bone]] = values | {".scale": np.ones((len(clip), 3))}
    return replace(pose, bones=bones, others={}, orders={}, skeleton=rig, scale=scale)
