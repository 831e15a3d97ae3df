"""Tell the keys that a stack wrote from the user's, so that it only ever replaces its own.

An action carries the record of what was written in it, so that the two stay together through
copying and undo.
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import count

import bpy
from bpy.types import Action, FCurve, Object

from ...bridge.anim import actions, data_paths
from ...bridge.anim.actions import Track
from ...core.errors import listing
from ...properties.stack_json import read_report

SHOT_MARK = "posewright_shot"  # on what motion matching has made, which is no clip for a library
MARK = "posewright_result"  # a custom property that tells one result and its copies from others
RECORD = "posewright_written"  # a custom property: a Record as JSON
_NUMBERED = re.compile(r"\.\d{3,}$")
_LONGEST_NAME = 59  # bytes, to leave room for a number within the 63 of Blender 4


@dataclass(frozen=True)
class Record:
    name: str  # that the action was given
    rig: str  # the name of the rig that it was written for
    curves: dict[str, dict[str, int]]  # each curve's checksum, by its data path and index


def record_of(action: Action) -> Record | None:
    return Record(**json.loads(text)) if (text := action.get(RECORD)) else None


def write(
    action: Action,
    rig: Object,
    tracks: Iterable[Track],
    start: int,
    cyclic: bool = False,
    untouched: bool = False,
) -> None:
    """Replace the curves that were written before. The user's stay, unless a track is on them.

    An action that is known to be `untouched` is not searched for any.
    """
    tracks = list(tracks)
    written = _channels(tracks)
    spared = set(map(_channel, () if untouched else users_curves(action, rig))) - written
    curves: dict[str, dict[str, int]] = {}
    checksums = actions.write(action, rig, tracks, start, cyclic, spared)
    for (path, index), checksum in checksums.items():
        curves.setdefault(path, {})[str(index)] = checksum
    action[RECORD] = json.dumps(asdict(Record(action.name, rig.name, curves)))


def users_curves(action: Action, rig: Object) -> list[FCurve]:
    """List the curves that the user has added or changed, apart from keyed settings."""
    record = record_of(action)

    def is_as_written(curve: FCurve) -> bool:
        if record is None:  # the first release kept none
            return actions.checksum(curve) is not None and actions.keys_every_frame(curve)
        written = record.curves.get(curve.data_path, {}).get(str(curve.array_index))
        return written is not None and written == actions.checksum(curve)

    curves = (curve for curve in actions.curves(action, rig) if not curve.is_empty)
    keyed = (curve for curve in curves if not curve.data_path.startswith(actions.SETTINGS_PATH))
    return [curve for curve in keyed if not is_as_written(curve)]


def overwritten(users: Iterable[FCurve], tracks: Iterable[Track]) -> str:
    """Name the bones and properties on which these tracks would replace the user's curves."""
    written = _channels(tracks)
    return named(curve for curve in users if _channel(curve) in written)


def named(curves: Iterable[FCurve]) -> str:
    """Name what these curves key, for a message. It is empty if there are none."""
    paths = (curve.data_path for curve in curves)
    names = list(dict.fromkeys((data_paths.split_bone_path(path) or (path,))[0] for path in paths))
    return listing(names, 3) if names else ""


def claim_on(action: Action, rig: Object) -> str:
    """Say what the user has done to take the whole action, or nothing if they have not."""
    if action.asset_data:
        return "marked it as an asset"
    if action.use_fake_user:
        return "gave it a fake user"
    record, report = record_of(action), read_report(rig.posewright)  # type: ignore[attr-defined]
    given = record.name if record else report["action"] if report else action.name
    stem = _NUMBERED.sub("", action.name)
    # Blender numbers a copy, and may shorten its name to do so.
    same = action.name == given or (stem != action.name and given.startswith(stem))
    return "" if same else "renamed it"


def rename(action: Action, name: str) -> None:
    """Give an action a name, numbered if it is taken. Blender might take it from the other."""
    stem = name.encode()[:_LONGEST_NAME].decode(errors="ignore")
    names = (f"{stem}.{number:03}" if number else name for number in count())
    action.name = next(each for each in names if bpy.data.actions.get(each) in (None, action))
    if record := record_of(action):
        action[RECORD] = json.dumps(asdict(replace(record, name=action.name)))


def rename_bones(action: Action, names: Mapping[str, str]) -> None:
    """Apply the renaming of bones to an action's record."""
    if record := record_of(action):
        curves = {data_paths.renamed(path, names): each for path, each in record.curves.items()}
        action[RECORD] = json.dumps(asdict(replace(record, curves=curves)))


def unmark(action: Action) -> None:
    action.pop(MARK, None)
    action.pop(RECORD, None)


def keep(action: Action | None) -> None:
    """Give an action a fake user, so that it survives saving whatever is assigned next.

    A stack's result needs none, and with one it would count as the user's.
    """
    if action and not action.library and not (action.get(MARK) and stacks_with(action)):
        action.use_fake_user = True


def stacks_with(result: Action) -> list[Object]:
    """List the rigs whose stack has this action as its result."""
    return [obj for obj in bpy.data.objects if obj.posewright.result == result]  # type: ignore[attr-defined]


def _channel(curve: FCurve) -> tuple[str, int]:
    return curve.data_path, curve.array_index


def _channels(tracks: Iterable[Track]) -> set[tuple[str, int]]:
    return {
        (track.data_path, track.first_index + column)
        for track in tracks
        for column in range(track.values.shape[1])
    }
