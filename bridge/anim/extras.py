"""Read what a source animates besides its poses: its bones' scale, and its shape keys."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, FCurve, Object

from ...core.math.vec import Array
from ...core.stack.extras import Extras
from ..rig.skinning import shape_keys_of
from . import actions, data_paths, sampling

FACE_OF = "posewright_face_of"  # a custom property of shape keys' action: the body's action
_SHAPE_KEY = re.compile(r'key_blocks\["((?:[^"\\]|\\.)*)"\]\.value')


def read_extras(source: Object, action: Action | None) -> Extras:
    """Read them on the frames of `sampling.read_clip`, from an action or what the source plays."""
    if (span := sampling.frame_range(source, action)) is None:
        return Extras()
    frames = np.arange(span[0], span[1] + 1, dtype=float)
    playing = action or actions.assigned(source)[0]
    strips = [] if action else [strip for strip in sampling.nla_strips(source) if strip.action]
    scales: dict[str, Array] = {}
    shapes: dict[str, Array] = {}
    for strip in strips:
        times = _strip_times(strip, frames)
        started = frames >= (-np.inf if strip == strips[0] else strip.frame_start)
        _lay_over(scales, _scales(source, strip.action, times), started, 1.0)
        _lay_over(shapes, _shapes(_faces_of(source, strip.action), times), started, 0.0)
    if playing:
        scales |= _scales(source, playing, frames)
        shapes |= _shapes(_faces_of(source, playing), frames)
    if action is None and not (strips and shapes):  # it plays as it stands, and so does its face
        own = ((actions.assigned(keys)[0], keys) for keys in shape_keys_of(source).values())
        shapes |= _shapes([actions.playing(each, keys) for each, keys in own if each], frames)
    bones = source.data.bones
    unscaled = frozenset(bone.name for bone in bones if bone.inherit_scale.startswith("NONE"))
    return Extras.changing(scales, shapes, unscaled)


def partner_action(action: Action, rig: Object, owner: Any) -> Action | None:
    """Find the action that a file or a stack has given a prop or shape keys for a rig's action."""
    if actions.has_own_slot(action, owner):
        return action
    tracks = rig.animation_data.nla_tracks if rig.animation_data else ()
    # Blender's glTF importer gives the parts of one clip tracks of the same name.
    names = {track.name for track in tracks if any(s.action == action for s in track.strips)}
    for track in owner.animation_data.nla_tracks if owner.animation_data else ():
        if track.name in names and track.strips:
            return track.strips[0].action
    if owner.id_type != "KEY":
        return None
    written = [each for each in bpy.data.actions if each.get(FACE_OF) == action]
    own = (each for each in written if actions.has_own_slot(each, owner))
    fitting = (each for each in written if _keys_only(each, owner))
    return next(own, None) or next(fitting, None)


def _keys_only(action: Action, keys: Any) -> bool:
    """Tell whether these shape keys have all that an action keys."""
    paths = {block.path_from_id("value") for block in keys.key_blocks}
    return paths >= actions.playing(action, None).keys()


def _faces_of(source: Object, action: Action) -> Iterator[Mapping[str, list[FCurve]]]:
    """Yield the curves of shape keys that go with one of the source's actions."""
    for slot in getattr(action, "slots", ()):  # a clip from a .blend comes without its meshes
        if slot.target_id_type == "KEY":
            yield {curve.data_path: [curve] for curve in actions.slot_curves(action, slot)}
    take = _take_of(action)
    for keys in shape_keys_of(source).values():
        # The FBX importer names an action after its owner and its take.
        same_take = (
            each
            for each in bpy.data.actions
            if take and each.name.startswith(f"{keys.name}|") and _take_of(each) == take
        )
        found = partner_action(action, source, keys) or next(same_take, None)
        if found is None and _is_main_action(source, action):
            found = actions.assigned(keys)[0]
        if found and found != action:
            yield actions.playing(found, keys)


def _take_of(action: Action) -> str:
    return re.sub(r"\.\d{3}$", "", action.name.partition("|")[2])


def _is_main_action(source: Object, action: Action) -> bool:
    """Tell whether the source plays this action, so that what its shape keys play goes with it."""
    strips = sampling.nla_strips(source)
    return action in (actions.assigned(source)[0], *(strip.action for strip in strips[:1]))


def _scales(source: Object, action: Action, frames: Array) -> dict[str, Array]:
    found = {}
    keyed = actions.playing(action, source)
    for path in (path for path in keyed if path.endswith("].scale")):
        name = (data_paths.bone_channel(path) or ("",))[0]
        if (bone := source.pose.bones.get(name)) and not all(map(_is_level, keyed[path])):
            found[name] = _values(keyed[path], frames, np.array(bone.scale))
    return found


def _is_level(curve: FCurve) -> bool:
    """Tell quickly that a curve never changes, as most that importers make for scale do not."""
    return not curve.modifiers and np.ptp(actions.keys_of(curve)[:, 1]) < 1e-4


def _shapes(faces: Any, frames: Array) -> dict[str, Array]:
    found: dict[str, Array] = {}
    for keyed in faces:
        for path, curves in keyed.items():
            if (named := _SHAPE_KEY.fullmatch(path)) and not (curves[0].mute or curves[0].is_empty):
                name = bpy.utils.unescape_identifier(named[1])
                values = _values(curves, frames, np.zeros(1))[:, 0]
                if name not in found or np.ptp(values) > np.ptp(found[name]):
                    found[name] = values  # of several meshes, the one on which it moves most
    return found


def _values(curves: list[FCurve], frames: Array, still: Array) -> Array:
    """Sample the curves of one property, (F, N). Components with no curve are `still`, (N,)."""
    values = np.tile(still.astype(float), (len(frames), 1))
    for curve in (curve for curve in curves if curve.array_index < len(still)):
        values[:, curve.array_index] = actions.sample(curve, frames)
    return values


def _strip_times(strip: Any, frames: Array) -> Array:
    """Return the frames of its action that an NLA strip shows on these frames of the scene."""
    length = max(strip.action_frame_end - strip.action_frame_start, actions.SAME_FRAME)
    played = (frames.clip(strip.frame_start, strip.frame_end) - strip.frame_start) / strip.scale
    played -= length * np.maximum(np.ceil((played - actions.SAME_FRAME) / length) - 1, 0)
    times: Array = strip.action_frame_start + (length - played if strip.use_reverse else played)
    return times


def _lay_over(found: dict[str, Array], new: dict[str, Array], frames: Array, rest: float) -> None:
    """Put `new` values in place of those `found` so far, on the frames of an (F,) mask."""
    for name, values in new.items():
        found.setdefault(name, np.full_like(values, rest))[frames] = values[frames]
