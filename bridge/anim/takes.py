"""Carry a baked action from one session to another, in a file that needs no Blender version."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Object

from ...core import limits
from ...core.analysis.contacts import Contact
from ...core.export.animation import Events
from ...core.math.vec import Array
from ..controls import switches
from ..system.disk import replacing
from . import actions, markers
from .actions import Track
from .data_paths import bone_property

SUFFIX = ".npz"


@dataclass(frozen=True, eq=False)
class Take:
    """The keys of a baked action, apart from Blender."""

    tracks: list[Track]  # of one channel each
    start: int
    frames: int
    fps: float
    cyclic: bool
    events: Events = field(default_factory=Events)

    def at_rate(self, fps: float, name: str, rig: Object) -> "Take":
        """Resample the take for a rig, keeping both ends. An error calls the take `name`."""
        if abs(fps - self.fps) < 1e-3:
            return self
        bones = len(rig.pose.bones)
        count = limits.resampled_frames(f"'{name}'", self.frames, bones, self.fps, fps)
        old, new = np.arange(self.frames), np.linspace(0, self.frames - 1, count)
        tracks = [
            replace(t, values=np.interp(new, old, t.values[:, 0])[:, None])
            if len(t.values) > 1
            else t
            for t in self.tracks
        ]
        events = self.events.stretched(self.start, (count - 1) / max(self.frames - 1, 1))
        return replace(self, tracks=tracks, frames=count, fps=fps, events=events)

    def as_action(self, name: str, rig: Object) -> Action:
        action = bpy.data.actions.new(name)
        action.use_fake_user = True
        actions.write(action, rig, self.tracks, self.start, self.cyclic)
        markers.write_events(action, self.events, self.start)
        return action


def save(path: Path, action: Action, rig: Object, start: int, frames: int, fps: float) -> None:
    """Write the action's curves for a rig to a file. They have a key on every frame, or one key."""
    curves = actions.curves(action, rig)
    values = [actions.keys_of(curve)[:, 1] for curve in curves]
    events = markers.read_events(action) or Events()
    with replacing(path, ".part") as temporary, temporary.open("wb") as file:
        np.savez(
            file,
            names=[(curve.group.name if curve.group else "", curve.data_path) for curve in curves],
            indices=[curve.array_index for curve in curves],
            counts=list(map(len, values)),
            values=np.concatenate(values).astype(np.float32),
            timing=[start, frames, fps, any(curve.modifiers for curve in curves)],
            events=json.dumps(asdict(events)),
        )


def load(path: Path) -> Take:
    """Read a file that `save` wrote."""
    with np.load(path, allow_pickle=False) as data:
        columns = np.split(data["values"], np.cumsum(data["counts"])[:-1])
        rows = zip(data["names"].tolist(), data["indices"].tolist(), columns, strict=True)
        tracks = [Track(group, name, keys[:, None], index) for (group, name), index, keys in rows]
        start, frames, fps, cyclic = data["timing"].tolist()
        stored = json.loads(str(data["events"]))
    events = Events([Contact(**each) for each in stored["contacts"]], stored["loops"])
    return Take(tracks, int(start), int(frames), fps, bool(cyclic), events)


def with_same_channels(takes: list[Take], rig: Object) -> list[Take]:
    """Give all takes the same channels, so that no pose carries over from one to the next.

    A take holds each channel that it lacks as the rig has it now.
    """
    held = {(t.data_path, t.first_index): t.group for take in takes for t in take.tracks}
    rest = {
        (path, index): Track(group, path, _value(rig, path, index), index)
        for (path, index), group in held.items()
    }
    return [
        replace(
            take, tracks=[*(rest | {(t.data_path, t.first_index): t for t in take.tracks}).values()]
        )
        for take in takes
    ]


def _value(rig: Object, path: str, index: int) -> Array:
    """Read a transform channel, or a control rig's switch, as a (1, 1) array."""
    if switch := bone_property(path):  # by its path, a switch that is a menu gives a name
        return np.array([[switches.get(rig, *switch)]])
    channel: Any = rig.path_resolve(path)
    return np.array([[channel[index]]])
