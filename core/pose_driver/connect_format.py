"""Read and write the JSON of Epic's PoseDriverConnect and poseWrangler, versions 1.0 to 1.2.

Once read, a matrix is (4, 4), acts on column vectors, is in centimetres and places a joint in its
parent. A source joint's includes its joint orient. A driven joint's rotation lacks that, so that
its translation is along its parent's axes and its rotation about its own.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..errors import PosewrightError, listing
from ..formats.json_input import items, numbers, table, text
from ..limits import MOST_SOURCES, MOST_TARGETS
from ..math import affine, vec
from ..math.vec import Array
from .settings import DriverSettings, TargetSettings

REST_POSE = "default"
_VERSIONS = ("1.0", "1.1", "1.2")
_GENERATOR = "Posewright"

# Epic's word for each of ours, in the order of their numbers in Maya.
_FUNCTIONS = {
    name.upper(): name for name in ("Gaussian", "Exponential", "Linear", "Cubic", "Quintic")
}
_DISTANCES = {
    "EUCLIDEAN": "Euclidean",
    "QUATERNION": "Quaternion",
    "SWING_ANGLE": "SwingAngle",
    "TWIST_ANGLE": "TwistAngle",
}
_NORMALIZE = {
    "ABOVE_ONE": "OnlyNormalizeAboveOne",
    "ALWAYS": "AlwaysNormalize",
    "NONE": "NoNormalization",
}
# By key: our setting, its choices, and the one that a file without the key gets.
_Choices = Mapping[str, tuple[str, dict[str, str], str]]
_OF_SOLVERS: _Choices = {
    "mode": ("solver", {"ADDITIVE": "Additive", "INTERPOLATIVE": "Interpolative"}, "INTERPOLATIVE"),
    "distanceMethod": ("distance", _DISTANCES, "SWING_ANGLE"),
    "normalizeMethod": ("normalize", _NORMALIZE, "ABOVE_ONE"),
    "functionType": ("function", _FUNCTIONS, "GAUSSIAN"),
    "twistAxis": ("twist_axis", {axis: f"{axis}-Axis" for axis in "XYZ"}, "X"),
    "inputMode": ("read", {"TRANSLATION": "Translation", "ROTATION": "Rotation"}, "ROTATION"),
}
_OF_POSES: _Choices = {
    "function_type": ("function", {**_FUNCTIONS, "DEFAULT": "DefaultFunctionType"}, "DEFAULT"),
    "distance_method": ("distance", {**_DISTANCES, "DEFAULT": "DefaultMethod"}, "DEFAULT"),
}
_USUAL_RADIUS, _USUAL_THRESHOLD = 45.0, 0.001
_LEAST_RADIUS = 0.01  # degrees or centimetres; a smaller one counts as 0


@dataclass(frozen=True, eq=False)
class Pose:
    """One pose of a solver."""

    name: str
    sources: Array  # (sources, 4, 4)
    driven: Mapping[str, Array]
    settings: TargetSettings = field(default_factory=TargetSettings)
    enabled: bool = True
    shapes: Sequence[tuple[str, str]] = ()  # a mesh, or "" for any, and a blend shape's name


@dataclass(frozen=True, eq=False)
class RbfNode:
    """One solver. Its radius is in radians or centimetres, and its twist axis is a joint's."""

    name: str
    sources: Sequence[str]
    settings: DriverSettings
    poses: Sequence[Pose]
    has_controllers: bool = False
    lacks_radius: bool = False  # the file gives it 0, so it has been made automatic
    in_order: bool = False  # its matrices are known to be in the order of its sources

    @property
    def rest(self) -> Pose:
        return next((each for each in self.poses if each.name == REST_POSE), self.poses[0])


def _rows(document: Any) -> dict[str, Any] | None:
    """Return a document's solvers by name, or None if it is of another kind."""
    if not isinstance(document, dict) or "format" in document:
        return None
    if isinstance(document.get("solvers"), dict):
        return dict(document["solvers"])
    if "solver_name" in document:  # one solver may be saved by itself
        return {str(document["solver_name"]): document}
    rows = {name: row for name, row in document.items() if name != "metadata"}
    known = any(isinstance(row, dict) and {"drivers", "poses"} <= {*row} for row in rows.values())
    return rows if known else None


def is_connect(document: Any) -> bool:
    """Tell whether parsed JSON is a PoseDriverConnect file."""
    return _rows(document) is not None


def read(document: dict[str, Any]) -> tuple[list[RbfNode], list[str]]:
    """Return the solvers of parsed JSON, with every matrix made absolute, and warnings."""
    about = table(document.get("metadata", {}), "'metadata'")
    version = text(about.get("version", "1.0.0"), "'version' in 'metadata'")
    given = table(about.get("serializer_params", {}), "'serializer_params'")
    delta, short = _flag(given, "delta", False, "'serializer_params'"), version.rsplit(".", 1)[0]
    warnings = [
        f"The file is version {version} of PoseDriverConnect's format, and is read as 1.2.0. "
        "Look at its poses."
    ] * (short not in _VERSIONS)
    if others := sorted(document.keys() - {"solvers", "metadata"} if "solvers" in document else ()):
        warnings.append(f"Only the file's solvers are read, and not its {listing(others)}.")
    nodes = [_node(name, row) for name, row in (_rows(document) or {}).items()]
    if delta and short != "1.0":
        nodes = [_absolute(each, driven=short != "1.1") if each.poses else each for each in nodes]
    for node in (each for each in nodes if each.poses):
        rests = [*node.rest.sources, *node.rest.driven.values()]
        if not affine.inverse(np.reshape(rests, (-1, 4, 4)))[1].all():
            raise PosewrightError(
                f"a joint of solver '{node.name}' has a scale of 0 at rest. Export it again."
            )
    return [
        replace(each, in_order=about.get("generator") == _GENERATOR) for each in nodes
    ], warnings


def _flag(row: dict[str, Any], key: str, usual: bool, where: str) -> bool:
    if (value := row.get(key, usual)) not in (True, False):
        raise PosewrightError(f"'{key}' in {where} must be true or false.")
    return bool(value)


def _number(row: dict[str, Any], key: str, usual: float, where: str) -> float:
    return numbers([row.get(key, usual)], f"'{key}' in {where}", 1)[0]


def _names(row: dict[str, Any], key: str, where: str) -> list[str]:
    listed = items(row.get(key) or [], f"'{key}' in {where}")
    return [text(each, f"each of '{key}' in {where}") for each in listed]


def _settings(kind: type, keys: _Choices, row: dict[str, Any], where: str, **more: Any) -> Any:
    """Make settings of a row's choices, each of which is Epic's word or Maya's number."""
    for key, (setting, choices, usual) in keys.items():
        value = row.get(key, choices[usual])
        found = [ours for at, (ours, word) in enumerate(choices.items()) if value in (at, word)]
        if not found:
            raise PosewrightError(
                f"'{key}' in {where} is {value!r}. Use one of {listing(choices.values())}."
            )
        more[setting] = found[0]
    try:
        return kind(**more)
    except PosewrightError as error:
        raise PosewrightError(f"{where}: {error}") from None


def _node(name: str, row: Any) -> RbfNode:
    row = table(row, where := f"solver '{name}'")
    sources, poses = _names(row, "drivers", where), table(row.get("poses"), f"'poses' in {where}")
    if len(poses) > MOST_TARGETS or len(sources) > MOST_SOURCES:
        raise PosewrightError(
            f"{where} has more than {MOST_TARGETS} poses or {MOST_SOURCES} drivers. Split it."
        )
    radius = _number(row, "radius", _USUAL_RADIUS, where)
    automatic = _flag(row, "automaticRadius", False, where)
    threshold = _number(row, "weightThreshold", _USUAL_THRESHOLD, where)
    settings = _settings(DriverSettings, _OF_SOLVERS, row, where, threshold=threshold)
    if not (tiny := radius < _LEAST_RADIUS):
        radius = math.radians(radius) if settings.read == "ROTATION" else radius
        settings = replace(settings, radius=radius, automatic_radius=automatic)
    plugs = items(row.get("driven_attrs") or [], f"'driven_attrs' in {where}")
    plugs = plugs if len(plugs) == len(poses) else [[]] * len(poses)
    found = [
        _pose(pose, each, own, len(sources), settings, where)
        for (pose, each), own in zip(poses.items(), plugs, strict=True)
    ]
    joints = {joint for pose in found for joint in pose.driven}
    for pose in found[:1] + [each for each in found if each.name == REST_POSE]:
        if lost := sorted(joints - {*pose.driven}):
            raise PosewrightError(
                f"pose '{pose.name}' of {where} lacks {listing(lost)}. Export it again."
            )
    controlled = bool(_names(row, "controllers", where))
    return RbfNode(name, sources, settings, found, controlled, tiny and not automatic)


def _pose(name: str, row: Any, plugs: Any, count: int, solver: DriverSettings, owner: str) -> Pose:
    row = table(row, where := f"pose '{name}' of {owner}")
    sources = items(row.get("drivers"), f"'drivers' in {where}")
    if len(sources) != count:
        raise PosewrightError(f"{where} needs a matrix for each driver. Export it again.")
    driven = table(row.get("driven") or {}, f"'driven' in {where}")
    factor = {_factor_name(solver): _number(row, "scale_factor", 1.0, where)}
    return Pose(
        name,
        np.reshape(
            [_matrix(each, f"each of 'drivers' in {where}") for each in sources], (-1, 4, 4)
        ),
        {joint: _matrix(each, f"'{joint}' in {where}") for joint, each in driven.items()},
        _settings(TargetSettings, _OF_POSES, row, where, **factor),
        _flag(row, "target_enable", True, where),
        _shapes(row, _names({"driven_attrs": plugs}, "driven_attrs", owner), where),
    )


def _factor_name(solver: DriverSettings) -> str:
    """Name the setting of a target that a pose's scale factor is."""
    return "scale" if solver.solver == "ADDITIVE" else "gain"


def _matrix(values: Any, where: str) -> Array:
    matrix = np.reshape(numbers(values, where, 16), (4, 4)).T
    if np.abs(matrix[3] - (0, 0, 0, 1)).max() > 1e-6:
        raise PosewrightError(
            f"{where} is not a matrix as Maya writes it, with its translation in the last row."
        )
    return matrix


def _shapes(row: dict[str, Any], plugs: Sequence[str], where: str) -> list[tuple[str, str]]:
    """List the blend shapes that were made for a pose, and others that its weight is wired to."""
    where = f"'blendshape_data' in {where}"
    rows = [
        table(each, f"each of {where}") for each in items(row.get("blendshape_data") or [], where)
    ]
    made = [
        (text(each.get("orig_mesh", ""), where), text(each.get("blendshape_mesh"), where))
        for each in rows
    ]
    wired = [plug.partition(".")[2] for plug in plugs]
    known = {name.rpartition("|")[2].rpartition(":")[2] for _, name in made}
    # A weight with no name of its own is one of those that were made, if any were.
    return made + [("", name) for name in wired if name not in known and not (made and "[" in name)]


def _absolute(node: RbfNode, driven: bool) -> RbfNode:
    """Apply deltas to the pose that they count from. Version 1.1 has none for `driven` joints."""
    # That is the first, unless the keys have been sorted. A turn's delta has no translation.
    first, rest = (vec.norm(each.sources[:, :3, 3]).sum() for each in (node.poses[0], node.rest))
    base = node.rest if rest >= first or node.settings.read == "TRANSLATION" else node.poses[0]

    def applied(pose: Pose) -> Pose:
        moved = {j: base.driven[j] @ each if driven else each for j, each in pose.driven.items()}
        return replace(pose, sources=base.sources @ pose.sources, driven=moved)

    return replace(node, poses=[each if each is base else applied(each) for each in node.poses])


def is_from(document: dict[str, Any], rig: str) -> bool:
    """Tell whether a document that has been `read` was written with this mark of a rig."""
    return bool(document.get("metadata", {}).get("rig") == rig)


def dumps(nodes: Sequence[RbfNode], rig: str) -> str:
    """Write solvers, whose first poses are at rest, as version 1.2.0 with deltas.

    `rig` is any mark by which the rig that they come from is known again.
    """
    about = {"version": "1.2.0", "generator": _GENERATOR, "serializer_params": {"delta": True}}
    document = {
        "solvers": {node.name: _node_row(node) for node in nodes},
        "metadata": about | {"rig": rig},
    }
    return json.dumps(document) + "\n"


def _words(keys: _Choices, settings: Any) -> dict[str, str]:
    return {key: choices[getattr(settings, name)] for key, (name, choices, _) in keys.items()}


def _node_row(node: RbfNode) -> dict[str, Any]:
    settings, rest = node.settings, node.poses[0]

    def flat(matrix: Array, start: Array, pose: Pose) -> Any:
        return (matrix if pose is rest else np.linalg.solve(start, matrix)).T.ravel().tolist()

    poses = {
        pose.name: {
            "drivers": [flat(*pair, pose) for pair in zip(pose.sources, rest.sources, strict=True)],
            "controllers": [],
            "driven": {j: flat(each, rest.driven[j], pose) for j, each in pose.driven.items()},
            **_words(_OF_POSES, pose.settings),
            "scale_factor": getattr(pose.settings, _factor_name(settings)),
            "target_enable": pose.enabled,
            "blendshape_data": [
                {"blendshape_mesh": shape, "orig_mesh": mesh, "pose_index": index}
                for mesh, shape in pose.shapes
            ],
        }
        for index, pose in enumerate(node.poses)
    }
    return {
        "solver_name": node.name,
        "drivers": list(node.sources),
        "driven_transforms": sorted(rest.driven),
        "controllers": [],
        "poses": poses,
        "driven_attrs": [[] for _ in poses],
        "radius": math.degrees(settings.radius) if settings.read == "ROTATION" else settings.radius,
        "automaticRadius": settings.automatic_radius,
        "weightThreshold": settings.threshold,
        **_words(_OF_SOLVERS, settings),
    }
