"""Carry the channels of the character's own actions that the solve does not write."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from bpy.types import Action, FCurve, Object

from ...bridge.anim import actions, data_paths, sampling
from ...bridge.anim.channel_values import ChannelValues, RigFlip, Sampler, as_tracks
from ...bridge.anim.keying import Keys
from ...bridge.poses.values import Property
from ...core.ik.motion import Motion
from ...core.math import rotation_modes
from ...core.math.vec import Array
from ...core.poses.flip import Flipper
from ...core.poses.model import REST, filled
from ...core.rig import names
from ...core.sequence.playback import Playback, between_frames
from ...properties.stack_types import Stack
from ..poses.rigs import flipper_of
from ..stack import previous_state
from ..stack.own_source import own_source
from .roles import PLACING, Roles
from .source import SequenceInput

Curves = Mapping[str, list[FCurve]]  # by data path
SAME_VALUE = 1e-5  # in a channel's own unit; a smaller change is an exporter's rounding


@dataclass(frozen=True, eq=False)
class _Channel:
    """A property that is carried."""

    property: Property
    idle: Array  # (N,) its value in a clip that does not key it
    bone: str  # or empty
    rest: str  # of its data path, after the bone

    def is_held(self, curves: list[FCurve]) -> bool:
        """Tell whether it jumps from value to value in a clip that has these curves for it."""
        if self.property.kind is not float:
            return True
        if self.rest in REST:  # importers give stepped keys to any transform that stays still
            curves = [
                curve for curve in curves if np.ptp(actions.keys_of(curve)[:, 1]) > SAME_VALUE
            ]
        return bool(curves) and all(map(actions.is_stepped, curves))


def own_curves(target: Object, given: SequenceInput) -> dict[Action, Curves]:
    """Return the curves of each of the character's own actions that plays."""
    own = (
        e.action for e, reading in zip(given.entries, given.readings, strict=True) if reading.own
    )
    return {action: actions.playing(action, target) for action in dict.fromkeys(own) if action}


def with_own_channels(
    roles: Roles,
    stack: Stack,
    keys: Keys,
    given: SequenceInput,
    keyed: Mapping[Action, Curves],
    playback: Playback,
    motion: Motion,
    mirrors: bool,
) -> Keys:
    """Add the channels of the `keyed` actions to the solve's `keys`, in step with its `motion`.

    `mirrors` tells whether Time has mirrored the whole sequence.
    """
    target, is_free = roles.obj, _freedom(roles, keys, given)
    groups = {path: curves for each in keyed.values() for path, curves in each.items()}
    paths = dict.fromkeys(filter(is_free, groups))
    if not paths:
        return keys
    mirrors_own = (e.settings.mirror for e in given.entries if e.action in keyed)
    flipper = flipper_of(target) if mirrors or any(mirrors_own) else None
    partners = {path: _partner(flipper, path) for path in paths} if flipper else {}
    partners |= {other: path for path, other in partners.items()}
    channels = _channels(target, stack, [*paths, *filter(is_free, partners)])
    idle = {path: each.idle for path, each in channels.items()}
    flip = RigFlip(flipper, idle) if flipper else None

    rows, held = _rows(given, keyed, playback, channels, flip, partners)
    sampler = Sampler(0, motion.source_frames, motion.source_cycle)
    values = {
        path: _played(target, channel, rows[path], held[path], playback, sampler)
        for path, channel in channels.items()
    }
    values = _flipped(flip, values) if flip and mirrors else values
    values = {  # a partner that no clip keys needs keys only if the mirror image moves it
        path: values[path]
        for path, channel in channels.items()
        if path in paths or np.abs(values[path] - channel.idle).max() > SAME_VALUE
    }
    tracks = [track for track in keys.tracks if track.data_path not in values]
    tracks = sorted([*tracks, *as_tracks(values, groups)], key=lambda track: track.data_path)
    scales = (p for p in values if channels[p].rest == ".scale")
    scaled = {channels[p].bone for p in scales if np.abs(values[p] - 1).max() > SAME_VALUE}
    return replace(keys, tracks=tracks, properties=list(values), scaled=roles.moved_by(scaled))


def _freedom(roles: Roles, keys: Keys, given: SequenceInput) -> Callable[[str], bool]:
    """Make a test of whether a channel has an effect that is not in the solved motion."""
    posing = frozenset(keys.bones).union(*(each.posing for each in given.readings))
    written, bones = {track.data_path: track for track in keys.tracks}, roles.obj.pose.bones

    def is_free(path: str) -> bool:
        bone, rest = data_paths.split_bone_path(path) or ("", path)
        if path in roles.steering or (bone and bone not in bones):
            return False
        if not bone:
            return not path.startswith((*sampling.OBJECT_CHANNELS, actions.SETTINGS_PATH))
        if rest.startswith(".rotation_") and rest[1:] != rotation_modes.channel(
            bones[bone].rotation_mode
        ):
            return False
        if path not in written:
            return not (bone in posing and rest.startswith(PLACING))
        # The solve also keys channels that it only wants at rest.
        at_rest = rest in REST and np.allclose(written[path].values, REST[rest], 0, SAME_VALUE)
        reshapes = bone in roles.reshaping and (rest == ".location" or roles.controls is not None)
        return at_rest and (rest == ".scale" or reshapes)

    return is_free


def _partner(flipper: Flipper, path: str) -> str:
    """Return the data path that gets this one's values in the mirror image."""
    bone, rest = data_paths.split_bone_path(path) or ("", path)
    other = flipper.partner(bone) if bone else None
    if other and rest.startswith(".rotation_"):
        rest = f".{rotation_modes.channel(flipper.modes[other])}"
    elif (opposite := names.opposite_path(rest)) != rest and flipper.has(other, opposite):
        rest = opposite
    return data_paths.bone_path(other, rest) if other else rest


def _channels(target: Object, stack: Stack, paths: list[str]) -> dict[str, _Channel]:
    """Look up the properties that exist, each with the value that it had before the result.

    What an action was animating then has its default, so that the playhead's place cannot matter.
    """
    before = own_source(target, stack)
    animated, found = actions.playing(before, target) if before else {}, {}
    previous = previous_state.previous_values(stack)
    for path in dict.fromkeys(paths):
        if (each := Property.find(target, path)) is None:
            continue
        bone, rest = data_paths.split_bone_path(path) or ("", path)
        idle = each.get()
        idle = np.array(previous[path]) if len(previous.get(path, ())) == len(idle) else idle
        if path in animated:
            default = np.array(REST[rest]) if bone and rest in REST else each.described()[0]
            keyed = np.isin(np.arange(len(idle)), [curve.array_index for curve in animated[path]])
            idle = np.where(keyed, filled(default, idle), idle)
        found[path] = _Channel(each, idle, bone, rest if bone else "")
    return found


def _rows(
    given: SequenceInput,
    keyed: Mapping[Action, Curves],
    playback: Playback,
    channels: Mapping[str, _Channel],
    flip: RigFlip | None,
    partners: Mapping[str, str],
) -> tuple[ChannelValues, dict[str, Array]]:
    """Return each channel's values on the playback's rows, (R, N), and where it is held, (R,)."""
    count = len(playback.clips)
    rows = {path: np.tile(each.idle, (count, 1)) for path, each in channels.items()}
    held = {path: np.full(count, each.is_held([])) for path, each in channels.items()}
    clips: dict[tuple[Action, bool], list[int]] = {}
    for index, (entry, reading) in enumerate(zip(given.entries, given.readings, strict=True)):
        if reading.own and entry.action:
            clips.setdefault((entry.action, entry.settings.mirror), []).append(index)
    for (action, mirror), indices in clips.items():
        own = np.flatnonzero(np.isin(playback.clips, indices))
        frames, order = np.unique(playback.frames[own], return_inverse=True)
        values = {path: each.idle[None] for path, each in channels.items()}
        for path in channels.keys() & keyed[action].keys():
            curves = keyed[action][path]
            values[path] = _sampled(curves, channels[path].idle, frames)
            shown = partners.get(path, path) if mirror else path
            if shown in held and channels[path].is_held(curves):
                held[shown][own] = True
        for path, each in (_flipped(flip, values) if flip and mirror else values).items():
            rows[path][own] = each[order] if len(each) > 1 else each
    return rows, held


def _sampled(curves: list[FCurve], idle: Array, frames: Array) -> Array:
    columns = {
        c.array_index: actions.sample(c, frames) for c in curves if c.array_index < len(idle)
    }
    values = np.tile(idle, (max(map(len, columns.values()), default=1), 1))
    for index, column in columns.items():
        values[:, index] = column
    return values


def _flipped(flip: RigFlip, values: ChannelValues) -> ChannelValues:
    images = flip.flipped(values)
    fits = {path: images[path].shape[1] == each.shape[1] for path, each in values.items()}
    return {p: filled(images[p], flip.still[p]) if fits[p] else values[p] for p in values}


def _played(
    target: Object,
    channel: _Channel,
    rows: Array,
    held: Array,
    playback: Playback,
    sampler: Sampler,
) -> Array:
    """Blend a channel's rows at the joins, and read it on the result's frames: (F or 1, N)."""
    if np.ptp(rows, axis=0).max() <= SAME_VALUE:
        return rows[:1]
    if channel.rest.startswith(".rotation_"):
        values = playback.blended_rotation(rows, held, channel.property.owner.rotation_mode)
    else:
        values = playback.blended(rows, held, matches_speed=channel.rest == ".location")
    path, stepped = channel.property.path, bool(held.any())
    return sampler.signal(target, path, lambda times: between_frames(values, held, times), stepped)
