"""Read and write the stack's properties that hold JSON. Saved files depend on these formats.

Each property has one reader and one writer. An empty string means that nothing is stored.
"""

import base64
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeAlias, TypedDict

import numpy as np

from ..core.math.vec import Array
from .stack_types import Stack

Channels: TypeAlias = dict[str, list[float]]  # such as "location", of an object or a pose bone
Matrix: TypeAlias = list[list[float]]  # 4 rows of 4
ItemValue: TypeAlias = str | float | list[float] | list[str] | None  # see overrides.py
OwnLists: TypeAlias = dict[str, list[dict[str, ItemValue]]]  # the items of each list, by its name


class SwitchValue(NamedTuple):
    """A custom property of a bone, such as an IK/FK switch."""

    bone: str
    name: str
    value: float


@dataclass(frozen=True)
class PreviousPose:
    """The values that the channels had before a result or Follow took them over."""

    bones: dict[str, Channels] = field(default_factory=dict)
    switches: list[SwitchValue] = field(default_factory=list)
    object: Channels | None = None  # None unless the result moves the object
    basis: Matrix | None = None  # the object's matrix_basis, stored with its channels
    properties: Channels = field(default_factory=dict)  # any others, by data path


def read_previous_pose(stack: Stack) -> PreviousPose:
    data = json.loads(stack.previous_pose or "{}")
    switches = [SwitchValue(*each) for each in data.get("switches", ())]
    others = data.get("object"), data.get("basis"), data.get("properties", {})
    return PreviousPose(data.get("bones", {}), switches, *others)


def write_previous_pose(stack: Stack, pose: PreviousPose | None) -> None:
    if pose is None:
        stack.previous_pose = ""
        return
    optional = {"switches": pose.switches, "object": pose.object, "basis": pose.basis}
    optional["properties"] = pose.properties
    present = {key: value for key, value in optional.items() if value}
    stack.previous_pose = json.dumps({"bones": pose.bones, **present})


def read_bone_names(stack: Stack) -> list[str]:
    """Return the names that the bones had, in order. Comparing them reveals a renamed bone."""
    return list(json.loads(stack.bone_names or "[]"))


def write_bone_names(stack: Stack, names: Sequence[str] | None) -> None:
    stack.bone_names = "" if names is None else json.dumps(list(names))


def read_controls(stack: Stack) -> dict[str, str]:
    """Return the control that a bone map has named for each deform bone."""
    return dict(json.loads(stack.control_map or "{}"))


def write_controls(stack: Stack, controls: Mapping[str, str]) -> None:
    stack.control_map = json.dumps(dict(controls)) if controls else ""


def read_own_lists(stack: Stack) -> OwnLists:
    """Return a library override's own items, for each list that has items in the library too."""
    return dict(json.loads(stack.own_lists or "{}"))


def write_own_lists(stack: Stack, lists: OwnLists) -> None:
    stack.own_lists = json.dumps(lists)


class StoredLimb(NamedTuple):
    name: str  # of its chain, such as "leg.L"
    bones: list[str]  # from the hip or shoulder down: two, or three with a foot or hand
    hinge: list[float]  # the axis that it bends about, in its first bone's axes
    controls: list[str]  # the bones that are keyed to pose it
    trunk: list[str]  # and those that move it with the body, apart from the root

    def renamed(self, rename: Callable[[str], str]) -> "StoredLimb":
        bones, controls, trunk = (
            [*map(rename, x)] for x in (self.bones, self.controls, self.trunk)
        )
        return StoredLimb(self.name, bones, self.hinge, controls, trunk)


def read_limbs(stack: Stack) -> list[StoredLimb]:
    """Return the limbs of the result's body, by which contacts are held under layers."""
    return [StoredLimb(*each) for each in json.loads(stack.limbs or "[]")]


def write_limbs(stack: Stack, limbs: Sequence[StoredLimb] | None) -> None:
    stack.limbs = json.dumps(limbs) if limbs else ""


class StoredLanding(TypedDict):
    """An `api.Landing`."""

    mark: str
    frame: int
    distance: float
    angle: float | None


class StoredReport(TypedDict):
    """The last run's `api.Report`, with its action by name, for the sidebar to show."""

    action: str
    frame_start: int
    frame_end: int
    fps: float
    slide: float | None
    ground_error: float | None
    limb_error: float
    contacts: list[object]  # always empty, since the stack has its own list
    floor: float
    warnings: list[str]
    loop_start: int | None  # a report of the first release lacks these two
    loop_end: int | None
    body_depth: float | None  # and these four
    floor_depth: float | None
    touches: list[object]  # always empty too
    left_out: list[str]
    path_error: float | None  # which a report from before motion matching lacks
    search_error: float | None
    landings: list[StoredLanding]  # which a report from before Marks lacks
    unmapped_source: list[str]
    unmapped_target: list[str]
    scale: float | None
    source_up: str | None
    source_floor: float | None
    source_rest_pose: str | None
    target_rest_pose: str | None
    speed: float | None
    authored_speed: float | None
    play_rate: float | None
    step_length: float | None
    world: Matrix  # where the object was, apart from the result's own keys on it


def read_report(stack: Stack) -> StoredReport | None:
    return json.loads(stack.report) if stack.report else None


def write_report(stack: Stack, report: StoredReport | None) -> None:
    stack.report = "" if report is None else json.dumps(report)


@dataclass(frozen=True, eq=False)
class Trace:
    """What the overlays draw of a result. Positions are in world space."""

    start: int  # the result's first frame
    legs: list[str]
    size: float  # the leg's length
    source_frames: Array  # (frames,) the frame of the source that each frame shows
    path: Array  # (frames, 3) on the ground under the body
    velocity: Array  # (frames, 3) over the ground, in units a second
    feet: Array  # (frames, legs, 3) the middle of each sole
    planted: Array  # (frames, legs) from each frame to the next

    def index(self, frame: int) -> int:
        """Return the row for a frame of the scene, or the nearest row."""
        return min(max(frame - self.start, 0), len(self.path) - 1)


def read_trace(stack: Stack) -> Trace | None:
    return _parse_trace(stack.trace) if stack.trace else None


def write_trace(stack: Stack, trace: Trace | None) -> None:
    """Store the arrays as the columns of one float32 table, in Base64."""
    if trace is None:
        stack.trace = ""
        return
    feet = trace.feet.reshape(len(trace.path), -1)
    table = np.column_stack([trace.source_frames, trace.path, trace.velocity, feet, trace.planted])
    header = {"start": trace.start, "legs": trace.legs, "size": trace.size}
    packed = base64.b64encode(table.astype("<f4").tobytes()).decode()
    stack.trace = json.dumps(header | {"table": packed})


@lru_cache(maxsize=4)  # the overlays read it on every redraw
def _parse_trace(text: str) -> Trace:
    data = json.loads(text)
    legs = len(data["legs"])
    table = np.frombuffer(base64.b64decode(data.pop("table")), "<f4").reshape(-1, 7 + 4 * legs)
    frames, path, velocity, feet, planted = np.split(table, [1, 4, 7, 7 + 3 * legs], axis=1)
    return Trace(
        **data,
        source_frames=frames[:, 0],
        path=path,
        velocity=velocity,
        feet=feet.reshape(-1, legs, 3),
        planted=planted > 0,
    )
