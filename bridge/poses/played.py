"""Read and key the values that are seen, which differ from an action's where the NLA mixes it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from bpy.types import Object

from ...core.errors import PosewrightError
from ...core.math.vec import Array
from ..anim import actions, nla, sampling
from ..anim.actions import Track
from ..system.progress import progress_bar
from .values import Property, action_times, keeping_unkeyed, keyed_curves, played_paths


class Playback:
    """The values that a datablock's animation gives on some frames of the scene."""

    def __init__(self, root: Any, frames: Array) -> None:
        self._keyed, self._times = keyed_curves(root), action_times(root, frames)
        self._mixed: dict[str, Array] = {}
        if isinstance(root, Object) and (sampling.nla_strips(root) or actions.is_blended(root)):
            with keeping_unkeyed(), progress_bar() as progress:
                tracks = nla.evaluated_tracks(root, sorted(played_paths(root)), frames, progress)
            self._mixed = {track.data_path: track.values for track in tracks}

    def of(self, single: Property) -> Array:
        """Return a property's values, (frames, size)."""
        if (values := self._mixed.get(single.path)) is None:
            return single.over(self._keyed, self._times)
        return np.broadcast_to(values, (len(self._times), values.shape[1])).copy()


def is_mixed(root: Any) -> bool:
    """Tell whether the NLA may show other values than those that the assigned action keys."""
    data = root.animation_data
    if not (data and data.use_tweak_mode):
        return actions.is_blended(root)
    strips = sampling.nla_strips(root)
    return len(strips) > 1 or any(strip.blend_type != "REPLACE" for strip in strips)


def check_keyable(root: Any) -> None:
    """Raise if no key in the assigned action could change what is seen."""
    data = root.animation_data
    if data and not data.use_tweak_mode and data.action_influence == 0:
        raise PosewrightError(
            f"The action or layer that '{root.name}' keys has a weight of 0, so keys in it would "
            "not show. Raise its weight."
        )


def insert(root: Any, tracks: Iterable[Track], frames: Array, guarded: bool = False) -> None:
    """Key the assigned action so that these values are seen on these adjacent frames of the scene.

    Keys that it had on those frames go. In a mixed action, `guarded` also keys the frames just
    outside as they play now, or else the difference at each end would last for the whole shot.
    """
    tracks, times = list(tracks), action_times(root, frames)
    if not is_mixed(root):
        actions.insert(root, tracks, times)
        return
    around = np.concatenate([frames[:1] - 1, frames, frames[-1:] + 1]) if guarded else frames
    before, inside = Playback(root, around), np.isin(around, frames)
    by_path: dict[str, list[Track]] = {}
    for track in tracks:
        by_path.setdefault(track.data_path, []).append(track)
    first, last = np.sort(action_times(root, around[[0, -1]]))
    keyed = keyed_curves(root)
    with progress_bar() as progress:
        for number, (path, own) in enumerate(by_path.items()):
            if single := Property.find(root, path):
                values = before.of(single)
                indices: list[int] = []
                for track in own:
                    columns = range(track.first_index, track.first_index + track.values.shape[1])
                    values[inside, columns.start : columns.stop] = track.values
                    indices += columns
                for curve in (c for c in keyed.get(path, ()) if c.array_index in indices):
                    actions.remove_keys(curve, first, last)
                _key_through_nla(single, own[0].group, indices, around, values)
            progress(number / len(by_path))


def _key_through_nla(
    single: Property, group: str, indices: list[int], frames: Array, values: Array
) -> None:
    """Key (F, size) values by Blender's own keying, which takes out what other strips add."""
    root, now = single.root, single.get()
    for frame, row in zip(frames.tolist(), values, strict=True):
        single.set(row)
        for index in [-1] if len(indices) == len(row) else indices:
            root.keyframe_insert(single.path, index=index, frame=frame, group=group)
    single.set(now)
