"""Turn a motion into tracks for a rig's controls and switches."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ...core.anim.clip import Clip
from ...core.anim.cycle import LAP
from ...core.controls import rigify
from ...core.controls.evaluation import OriginalMotion
from ...core.controls.mechanism import Switch
from ...core.controls.rig import ControlRig, ControlValues
from ...core.controls.settings import ControlSettings
from ...core.ik.motion import Motion, keyed_bones
from ...core.math import affine, quat
from ...core.math.vec import Array
from ...core.poses.flip import Flipper
from ...core.rig.mirror import Mirror
from ..anim import keying
from ..anim.actions import Track
from ..anim.channel_values import Sampler
from ..anim.keying import Keys
from ..anim.own_action import OwnAction
from . import verification
from .rig_reader import RigReader
from .switches import path_of, switch_tracks


def retarget_keys(obj: Object, world: Array, rig: ControlRig, motion: Motion) -> Keys:
    """Return the tracks of the controls and switches that make the rig's body do `motion`."""
    selection = rig.select(keyed_bones(rig.skeleton, motion))
    values = rig.values(motion.clip, selection, motion.object_motion)
    tracks = keying.object_tracks(obj, world, motion.object_motion) + switch_tracks(
        selection.switches
    )
    needed = rig.needing_keys(values)
    for column, name in enumerate(values.bones):
        if name in needed:
            tracks += [*_tracks(obj, rig, values, column), _scale_track(obj, values, name)]
    verification.require_whole(obj, world, rig, motion, tracks)
    return Keys(tracks, needed, selection.switches)


@dataclass(frozen=True, eq=False)
class OwnControls:
    """A control rig's own action, with what is needed to key a changed motion into a copy.

    Its limbs stay as they are switched, except for the switches in `overrides`.
    """

    own: OwnAction
    rig: ControlRig
    overrides: Mapping[Switch, float]

    @property
    def clip(self) -> Clip:
        return self.rig.anatomy.clip(self.own.clip)

    def keys(self, motion: Motion) -> Keys:
        """Return the action's tracks, with new ones for the controls that `motion` changes."""
        own, rig, obj = self.own, self.rig, self.own.obj
        selection = rig.select(rig.switched(self.overrides), alone=True, tweaks=False)
        clip = own.clip if own.flip is None else _flipped_clip(own, own.flip.flipper)
        times, travel = (motion.source_frames, motion.source_cycle), LAP * motion.body.leg_length()
        before = OriginalMotion(clip, own.object_motion, rig.anatomy, *times, travel)
        # With no curves to copy, whatever the NLA played has to be keyed.
        values, *new = rig.changes(
            motion.clip, selection, motion.object_motion, before, not own.keyed
        )
        switches = [each for each in rig.mechanism.switches if each in self.overrides]
        tracks = keying.object_tracks(obj, own.world, motion.object_motion) + switch_tracks(
            switches
        )
        bones = []
        for column, name in enumerate(values.bones):
            pair = zip(_tracks(obj, rig, values, column), new, strict=True)
            written = [
                t for t, is_new in pair if is_new[column] or (not own.keyed and len(t.values) > 1)
            ]
            if name in values.scales:
                written.append(_scale_track(obj, values, name))
            if written:
                tracks += written
                bones.append(name)
        keys = own.completed(Keys(tracks, bones, switches), motion)
        verification.require_whole(obj, own.world, rig, motion, keys.tracks)
        return keys


def _flipped_clip(own: OwnAction, flipper: Flipper) -> Clip:
    """Return the poses that the whole rig has when its channels are flipped."""
    skeleton, mirror = own.clip.skeleton, flipper.mirror
    normal = quat.rotate(affine.rotation_of(own.world), mirror.normal)
    offset = float(affine.transform(own.world, mirror.normal * mirror.offset) @ normal)
    return Mirror(skeleton, normal, offset, mirror.partners).flipped(own.clip, own.object_motion)


def _played_switches(own: OwnAction, switches: Iterable[Switch]) -> dict[Switch, Array]:
    """Return the values, (F,) or (1,), of the switches that the result will have keys for."""
    paths = {switch: path_of(switch) for switch in switches}
    sampler = Sampler(own.clip.start, np.arange(len(own.clip), dtype=float))
    channels = sampler.channels(own.obj, own.keyed, own.keyed.keys() & paths.values())
    channels = own.flip.flipped(channels) if own.flip else channels
    return {switch: channels[path][:, 0] for switch, path in paths.items() if path in channels}


def read_own_controls(
    own: OwnAction, settings: ControlSettings, given: Mapping[str, str]
) -> OwnControls | None:
    """Read an action as a control rig's, or return None if the bones can be keyed as they are."""
    if not (own.clip.skeleton.constrained or given):
        return None
    reader = RigReader(own.obj, own.clip.skeleton, own.world, settings)
    played = _played_switches(own, reader.switches)
    overrides = {
        switch: value
        for switch, value in reader.trunk_switches().items()
        if np.any(played.get(switch, switch.value) != value)
    }
    overrides |= {} if settings.controls == "AUTO" else reader.limb_switches(keep=True)
    usual = {switch: float(np.sort(values)[len(values) // 2]) for switch, values in played.items()}
    low = {switch: float(values.min()) for switch, values in played.items()}
    high = {switch: float(values.max()) for switch, values in played.items()}
    poles = {switch: value for switch, value in high.items() if switch.name == rigify.POLE}
    states: list[dict[Switch, float]] = []
    for state in (usual, low, high, low | poles):
        if state | overrides not in states:
            states.append(state | overrides)
    rig = reader.rig(states, given)
    return OwnControls(own, rig, overrides) if rig else None


def _tracks(obj: Object, rig: ControlRig, values: ControlValues, column: int) -> tuple[Track, ...]:
    bone = obj.pose.bones[values.bones[column]]
    location = keying.squeezed(values.locations[:, column], 2e-6 * rig.size)
    return (
        Track(bone.name, bone.path_from_id("location"), location),
        keying.rotation_track(bone, bone.name, values.rotations[:, column], 1e-6),
    )


def _scale_track(obj: Object, values: ControlValues, name: str) -> Track:
    scale = np.outer(values.scales.get(name, 1.0), np.ones(3))
    return Track(name, obj.pose.bones[name].path_from_id("scale"), keying.squeezed(scale, 1e-6))
