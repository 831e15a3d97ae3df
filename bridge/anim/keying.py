"""Turn a motion into the tracks of an action, in each bone's own rotation mode."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from bpy.types import Action, Object

from ...core.anim.channels import ObjectMotion, to_local
from ...core.anim.clip import Clip
from ...core.anim.skeleton import Skeleton
from ...core.controls.mechanism import Switch
from ...core.math import affine, quat, rotation_modes
from ...core.math.vec import Array
from . import actions, sampling
from .actions import Track

_UNIT_SCALE = np.ones((1, 3))


@dataclass(frozen=True, eq=False)
class Keys:
    """A result's tracks, and the bones and switches whose values come from the solve."""

    tracks: list[Track]
    bones: list[str]
    switches: Sequence[Switch] = ()
    properties: Sequence[str] = ()  # the data paths of any others that Remove must put back
    scaled: Collection[str] = ()  # joints of a control rig that the user's scale keys move


class Keyer:
    """Makes tracks from a clip. `skeleton` was read from `obj` at `world`."""

    def __init__(
        self,
        obj: Object,
        world: Array,
        skeleton: Skeleton,
        clip: Clip,
        object_motion: ObjectMotion | None,
    ) -> None:
        self.obj, self.world, self.clip = obj, world, clip
        self.skeleton = skeleton.arranged_as(clip.skeleton)
        self.object_motion = object_motion or ObjectMotion(quat.IDENTITY, skeleton.origin)
        self.object_tracks = object_tracks(obj, world, object_motion)
        self._size = affine.scale_of(world)
        self._still = 1e-6 * np.ptp(skeleton.heads, axis=0).max()

    def bone_tracks(self, name: str, scale: Array | float = 1.0) -> tuple[Track, Track]:
        """Make a bone's location and rotation tracks. `scale` is what the bone inherits."""
        skeleton, bone = self.skeleton, self.obj.pose.bones[name]
        index, inherits = skeleton.index(name), bone.bone.use_inherit_rotation
        local = to_local(skeleton, self.clip, self.object_motion, index, inherits, scale)
        location = squeezed(local.location, self._still) / self._size
        if not bone.bone.use_local_location:
            parent = skeleton.parents[index]
            axes = skeleton.orientations[parent] if parent >= 0 else affine.rotation_of(self.world)
            location = quat.unrotate(axes, quat.rotate(skeleton.orientations[index], location))
        located = Track(name, bone.path_from_id("location"), location)
        return located, rotation_track(bone, name, local.rotation)

    def tracks(self, bones: Iterable[str], resting: Container[str] = ()) -> list[Track]:
        """Make tracks for every channel of these bones, and for the object if it moves.

        A `resting` bone gets only a rotation, unless it has been moved or scaled.
        """
        found = list(self.object_tracks)
        for name in bones:
            bone, (location, rotation) = self.obj.pose.bones[name], self.bone_tracks(name)
            left = np.abs([*np.array(bone.location) * self._size, *np.array(bone.scale) - 1])
            if name in resting and not location.values.any() and left.max() < 1e-5:
                found.append(rotation)
            else:
                found += [location, rotation, unit_scale(bone)]
        return found


def with_scales(obj: Object, keys: Keys, scales: Mapping[str, Array]) -> Keys:
    """Give bones these (F, 3) scales, in place of any that the keys have for them."""
    new = [Track(n, obj.pose.bones[n].path_from_id("scale"), each) for n, each in scales.items()]
    paths = {track.data_path for track in new}
    tracks = [track for track in keys.tracks if track.data_path not in paths] + new
    return replace(keys, tracks=tracks, bones=list(dict.fromkeys([*keys.bones, *scales])))


def squeezed(values: Array, tolerance: float) -> Array:
    """Reduce (F, N) values to (1, N) if they vary by no more than `tolerance`."""
    if np.ptp(values, axis=0).max() > tolerance:
        return values
    return np.where(np.abs(values[:1]) > tolerance, values[:1], 0.0)


def rotation_track(owner: Any, group: str, rotations: Array, still: float = 1e-7) -> Track:
    """Make a track from (F, 4) local rotations, in the rotation mode of a bone or an object."""
    values = squeezed(rotation_modes.encode(rotations, owner.rotation_mode), still)
    return Track(group, owner.path_from_id(rotation_modes.channel(owner.rotation_mode)), values)


def unit_scale(bone: Any) -> Track:
    return Track(bone.name, bone.path_from_id("scale"), _UNIT_SCALE)


def object_tracks(obj: Object, world: Array, object_motion: ObjectMotion | None) -> list[Track]:
    """Make the location and rotation tracks that move the object from its matrix `world`."""
    if object_motion is None:
        return []
    to_parent = np.array(obj.matrix_basis @ obj.matrix_world.inverted_safe())
    location = affine.transform(to_parent, object_motion.position) - np.array(obj.delta_location)
    rotation = quat.mul(affine.rotation_of(to_parent), object_motion.rotation)
    rotation = quat.mul(rotation, affine.rotation_of(world))
    if (mode := obj.rotation_mode) != "AXIS_ANGLE":
        delta = np.array(getattr(obj, f"delta_{rotation_modes.channel(mode)}"))
        rotation = quat.mul(quat.inverse(rotation_modes.decode(delta, mode)), rotation)
    group = "Object Transforms"
    return [Track(group, "location", location), rotation_track(obj, group, rotation)]


def obstacles(obj: Object, action: Action) -> list[str]:
    """Warn of whatever about the object keeps an action that it plays from showing as solved."""
    data, found = obj.animation_data, []
    if not affine.is_uniform(np.array(obj.matrix_world)):
        found.append(f"'{obj.name}' is scaled unevenly, so its feet will slide. Apply its scale.")
    if obj.data.pose_position == "REST":
        found.append(f"'{obj.name}' shows its Rest Position. Switch to Pose Position.")
    if data and data.action != action:
        if all(strip.action != action for strip in sampling.nla_strips(obj)):
            found.append(f"The NLA of '{obj.name}' does not play the result. Unmute its strip.")
    elif actions.is_blended(obj):
        found.append(f"The NLA blends the action of '{obj.name}'. Set it to Replace, influence 1.")
    elif data and any(track.is_solo for track in data.nla_tracks):
        found.append(f"A solo NLA track on '{obj.name}' hides its action. Turn Solo off.")
    return found
