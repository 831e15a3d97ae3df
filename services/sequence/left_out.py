"""Warn of what a sequence cannot play as the character's own actions have it."""

from collections.abc import Iterator, Mapping

import numpy as np
from bpy.types import Action, FCurve, Object

from ...bridge.anim import actions, data_paths, sampling
from ...bridge.anim.keying import Keys
from ...bridge.poses.values import Property
from ...bridge.rig.skinning import shape_keys_of
from ...core.errors import listing
from ...core.math import affine
from ...core.math.vec import Array
from ...core.sequence.take import AT_REST
from ...properties.stack_types import Stack
from ..stack.own_source import own_source
from .channels import Curves
from .roles import PLACING, Roles
from .source import SequenceInput, clip_label

LEAST_MOVE = 0.005  # leg lengths by which a joint may leave its place, unnoticed


def left_out_warnings(
    roles: Roles, stack: Stack, given: SequenceInput, keyed: Mapping[Action, Curves], keys: Keys
) -> list[str]:
    """Return for each of the `keyed` actions one warning of each kind, under its first clip.

    `keys` are the result's.
    """
    target, found = roles.obj, []
    labels: dict[Action | None, str] = {}
    for index, (entry, reading) in enumerate(zip(given.entries, given.readings, strict=True)):
        if reading.own:
            labels.setdefault(entry.action, clip_label(index, entry))
    carried, written = set(keys.properties), {track.data_path: track for track in keys.tracks}
    least = LEAST_MOVE * roles.body.leg_length() / affine.scale_of(np.array(target.matrix_world))
    for action, curves in keyed.items():
        lost, scaled, loose = [], [], []
        for path, own in curves.items():
            bone, rest = data_paths.split_bone_path(path) or ("", path)
            if path in carried:
                if rest == ".scale" and bone in roles.under_feet and _differs(own, np.ones(3)):
                    scaled.append(bone)
                elif rest.startswith(PLACING[:2]) and _changes(own) and roles.is_loose(bone):
                    loose.append(bone)
            elif path not in written:
                lost += [bone + rest] if _is_lost(target, path, own) else []
            elif rest == ".location" and not written[path].values.any() and _changes(own, least):
                # The travel of a root is in the result, wherever that has put it.
                shows = not (roles.is_loose(bone) or target.data.bones[bone].use_connect)
                lost += [bone + rest] if shows else []
        texts = {
            "The sequence leaves out its keys on {}. Key those on a layer.": lost,
            "It scales {}, and the feet are planted as if it did not. Check that they neither "
            "slide nor sink.": scaled,
            "The body does not carry {}, so those keys play where the action has them, wherever "
            "the clip is placed. Move them on a layer.": loose,
            "Its shape key animation, {}, does not move with the clip. Place that in the shape "
            "keys' own NLA.": list(_shape_key_actions(target, stack, action)),
        }
        found += [
            f"{labels[action]}: {text.format(listing(sorted(set(names)), 3))}"
            for text, names in texts.items()
            if names
        ]
    return found


def _is_lost(target: Object, path: str, curves: list[FCurve]) -> bool:
    """Tell whether a channel that the result has no keys for would have changed anything."""
    bone, rest = data_paths.split_bone_path(path) or ("", f".{path}")
    if path.startswith(actions.SETTINGS_PATH) or (bone and bone not in target.pose.bones):
        return False  # a missing bone has a warning of its own
    if (found := Property.find(target, path)) is None:
        return True
    if not bone and _changes(curves) and sampling.follows_others(target):
        return True  # the motion of such an object is not read
    return rest in (".scale", ".delta_scale", ".rotation_mode") and _differs(curves, found.get())


def _changes(curves: list[FCurve], least: float = AT_REST) -> bool:
    return any(np.ptp(actions.keys_of(curve)[:, 1]) > least for curve in curves)


def _differs(curves: list[FCurve], values: Array) -> bool:
    return not all(
        np.allclose(actions.keys_of(curve)[:, 1], values[curve.array_index], AT_REST, 0)
        for curve in curves
        if curve.array_index < len(values)
    )


def _shape_key_actions(target: Object, stack: Stack, action: Action) -> Iterator[str]:
    """Name the shape key actions that belong with one of the rig's.

    They are in another of its slots, or on an NLA track of the same name, as importers leave them,
    or they played together with it before the sequence.
    """
    tracks = target.animation_data.nla_tracks if target.animation_data else ()
    names = {action.name, *(t.name for t in tracks if any(s.action == action for s in t.strips))}
    for keys in shape_keys_of(target).values():
        data = keys.animation_data
        own = (
            [s.action for t in data.nla_tracks if t.name in names for s in t.strips] if data else []
        )
        if data and own_source(target, stack) == action:
            own += [data.action, *(strip.action for strip in sampling.nla_strips(keys))]
        for each in filter(None, [action, *own]):
            if any(path.startswith("key_blocks[") for path in actions.playing(each, keys)):
                yield each.name
