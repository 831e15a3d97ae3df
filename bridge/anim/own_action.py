"""An armature's own action as the source of its stack, and the result that carries all of it."""

from dataclasses import dataclass

import numpy as np
from bpy.types import Action, FCurve, Object

from ...core.anim.channels import ObjectMotion
from ...core.anim.clip import Clip
from ...core.ik.motion import Motion, adopted_bones
from ...core.math import affine, quat
from ...core.math.vec import Array
from . import actions, data_paths, keying, sampling
from .actions import Track


@dataclass(frozen=True, eq=False)
class OwnAction:
    """An armature's own motion, with the curves that it came from."""

    obj: Object
    clip: Clip
    world: Array  # on the first frame
    object_motion: ObjectMotion | None
    keyed: dict[str, list[FCurve]]  # empty if the motion comes from the NLA

    @property
    def cyclic(self) -> bool:
        """Tell whether the action is set to repeat."""
        curves = (curve for each in self.keyed.values() for curve in each)
        return any(m.type == "CYCLES" and not m.mute for curve in curves for m in curve.modifiers)

    def keys(self, motion: Motion) -> keying.Keys:
        """Make the keys of a result, for the bones that the steps or the action move."""
        skeleton, frames = self.clip.skeleton, self.clip.start + motion.source_frames
        keyer = keying.Keyer(self.obj, self.world, skeleton, motion.clip, motion.object_motion)
        moved = set(skeleton.with_ancestors([motion.body.mover]))
        moved |= set(map(skeleton.index, adopted_bones(skeleton, motion)))
        moved |= motion.helper_bones.keys()
        channels = filter(None, map(data_paths.bone_channel, self.keyed))
        rotating = {bone for bone, channel in channels if channel.startswith("rotation_")}
        found, posed = list(keyer.object_tracks), []
        for bone, name in enumerate(skeleton.names):
            animated = name in rotating or bone in moved or not self.keyed
            if bone in motion.driven or (animated and bone not in skeleton.constrained):
                located = bone in moved or not self.keyed
                scale = self._inherited_scale(bone, frames) if bone in moved else 1.0
                location, rotation = keyer.bone_tracks(name, scale)
                found += [location, rotation] if located else [rotation]
                posed.append(name)
        return keying.Keys(self.completed(found, motion), posed)

    def completed(self, tracks: list[Track], motion: Motion) -> list[Track]:
        """Add whatever the steps leave alone, from the source's curves in step with the result."""
        found, frames = list(tracks), self.clip.start + motion.source_frames
        written = {track.data_path for track in found}
        for path in self.keyed.keys() - written:
            if path.startswith(actions.SETTINGS_PATH):
                continue
            for curve in self.keyed[path]:
                group = curve.group.name if curve.group else "Other"
                values = actions.sample(curve, frames)[:, None]
                found.append(Track(group, path, values, curve.array_index))
        return sorted(found, key=lambda track: track.data_path)

    def _inherited_scale(self, bone: int, frames: Array) -> Array:
        skeleton, scale = self.clip.skeleton, np.ones(len(frames))
        for parent in skeleton.above(bone):
            owner = self.obj.pose.bones[skeleton.names[parent]]
            scale *= actions.values(self.keyed, owner, "scale", frames).mean(axis=-1)
        return np.where(np.abs(scale) > 1e-9, scale, 1.0)


def read_own(obj: Object, action: Action | None, progress: sampling.Progress) -> OwnAction:
    """Read the armature's `action`, or with None what its NLA plays."""
    clip, worlds = sampling.read_motion(obj, action, progress, own=True)
    object_motion = None
    if sampling.is_moving(worlds):
        rotations = affine.rotation_of(worlds)
        object_motion = ObjectMotion(
            quat.mul(rotations, quat.inverse(rotations[0])), worlds[:, :3, 3]
        )
    return OwnAction(
        obj, clip, worlds[0], object_motion, actions.playing(action, obj) if action else {}
    )
