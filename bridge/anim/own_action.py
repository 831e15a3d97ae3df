"""An armature's own action as the source of its stack, and the result that carries all of it."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np
from bpy.types import Action, FCurve, Object

from ...core.anim.channels import ObjectMotion
from ...core.anim.clip import Clip
from ...core.anim.cycle import LAP
from ...core.controls.mechanism import Switch
from ...core.ik.motion import Motion, adopted_bones
from ...core.math import affine, quat
from ...core.math.vec import Array
from ...core.poses.flip import Flipper
from . import actions, data_paths, keying, sampling
from .channel_values import ChannelValues, RigFlip, Sampler, as_tracks


@dataclass(frozen=True, eq=False)
class OwnAction:
    """An armature's own motion, with the curves that it came from."""

    obj: Object
    clip: Clip
    world: Array  # on the first frame
    object_motion: ObjectMotion | None
    keyed: dict[str, list[FCurve]]  # empty if the motion comes from the NLA
    flip: RigFlip | None = None  # if the result is mirrored
    shifted: frozenset[int] = frozenset()  # bones that the result moves on their parents

    @property
    def cyclic(self) -> bool:
        """Tell whether the action is set to repeat."""
        return any(actions.repeats(curve) for each in self.keyed.values() for curve in each)

    def keys(self, motion: Motion) -> keying.Keys:
        """Make the keys of a result, for the bones that the steps or the action move."""
        skeleton, mover = self.clip.skeleton, motion.body.mover
        keyer = keying.Keyer(self.obj, self.world, skeleton, motion.clip, motion.object_motion)
        line = {*skeleton.with_ancestors([mover])}
        moved = line | set(map(skeleton.index, adopted_bones(skeleton, motion)))
        moved |= motion.helper_bones.keys() | self.shifted
        beside = {bone for top in (-1, *line - {mover}) for bone in skeleton.children[top]}
        moved |= beside if self.flip else beside & motion.driven
        flipped = self.channels(motion) if self.flip else None
        keyed = filter(None, map(data_paths.bone_channel, flipped or self.keyed))
        rotating = {bone for bone, channel in keyed if channel.startswith("rotation_")}
        if self.flip:  # on a lopsided rig, the mirror image turns bones that had no keys
            ends = [bone for bone, name in enumerate(skeleton.names) if name in rotating]
            ends += motion.body.roles.values()
            rotating = {skeleton.names[bone] for bone in skeleton.with_ancestors(ends)}
        found, posed = list(keyer.object_tracks), []
        for bone, name in enumerate(skeleton.names):
            animated = name in rotating or bone in moved or not self.keyed
            if bone in motion.driven or (animated and bone not in skeleton.constrained):
                located = bone in moved or not self.keyed
                scale = self._inherited_scale(bone, motion) if bone in moved else 1.0
                location, rotation = keyer.bone_tracks(name, scale)
                found += [location, rotation] if located else [rotation]
                posed.append(name)
        return self.completed(keying.Keys(found, posed), motion, flipped)

    def channels(self, motion: Motion, but: Container[str] = ()) -> ChannelValues:
        """Sample the source's curves in step with the result, `but` for some data paths."""
        sampler = self._sampler(motion)
        paths = [path for path in self.keyed if not path.startswith(actions.SETTINGS_PATH)]
        if self.flip is None:
            return sampler.channels(self.obj, self.keyed, (p for p in paths if p not in but))
        return self.flip.flipped(sampler.channels(self.obj, self.keyed, paths))

    def completed(
        self, keys: keying.Keys, motion: Motion, channels: ChannelValues | None = None
    ) -> keying.Keys:
        """Add whatever the steps leave alone. `channels` are the source's, if they are at hand."""
        written = {track.data_path for track in keys.tracks}
        channels = channels or self.channels(motion, written)
        channels = {path: values for path, values in channels.items() if path not in written}
        tracks = [*keys.tracks, *as_tracks(channels, self.keyed)]
        tracks.sort(key=lambda track: track.data_path)
        bones, switches = dict.fromkeys(keys.bones), list(keys.switches)
        for path in channels.keys() - self.keyed.keys():  # which only the mirror image keys
            if custom := data_paths.bone_property(path):
                switches.append(Switch(*custom, float(channels[path][0, 0])))
            elif found := data_paths.bone_channel(path):
                bones[found[0]] = None
        return keying.Keys(tracks, list(bones), switches)

    def _sampler(self, motion: Motion) -> Sampler:
        travel = LAP * motion.body.leg_length() / affine.scale_of(self.world)
        return Sampler(self.clip.start, motion.source_frames, motion.source_cycle, travel)

    def _inherited_scale(self, bone: int, motion: Motion) -> Array:
        skeleton, frames = self.clip.skeleton, self.clip.start + motion.source_frames
        scale = np.ones(len(frames))
        for parent in skeleton.above(bone):
            owner = self.obj.pose.bones[skeleton.names[parent]]
            scale *= actions.values(self.keyed, owner, "scale", frames).mean(axis=-1)
        return np.where(np.abs(scale) > 1e-9, scale, 1.0)


def read_own(
    obj: Object, action: Action | None, progress: sampling.Progress, flipper: Flipper | None = None
) -> OwnAction:
    """Read the armature's `action`, or with None what its NLA plays.

    A result that is mirrored needs the rig's `flipper`.
    """
    flip = RigFlip.read(obj, flipper) if flipper else None
    clip, worlds = sampling.read_motion(obj, action, progress, own=True)
    object_motion = None
    if sampling.is_moving(worlds):
        rotations = affine.rotation_of(worlds)
        object_motion = ObjectMotion(
            quat.mul(rotations, quat.inverse(rotations[0])), worlds[:, :3, 3]
        )
    keyed = actions.playing(action, obj) if action else {}
    return OwnAction(obj, clip, worlds[0], object_motion, keyed, flip)
