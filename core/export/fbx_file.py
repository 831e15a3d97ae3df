"""A character's FBX file, with its own takes taken out, ready to be given others."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..math import quat
from ..math.vec import Array
from .fbx_elements import Element, animatable, element, link, new_object
from .nodes import EulerAxes, MeshNode, NodeTree, Transforms

CHANNELS = {"translation": b"Lcl Translation", "rotation": b"Lcl Rotation", "scale": b"Lcl Scaling"}
_TAKE_PARTS = (b"AnimationStack", b"AnimationLayer", b"AnimationCurveNode", b"AnimationCurve")
_SKELETON_PARTS = (b"Model", b"NodeAttribute", b"Pose")
_ORDERS = ("XYZ", "XZY", "YZX", "YXZ", "ZXY", "ZYX", "XYZ")
_CENTIMETRE = 0.01
_UNMOVED = 1e-7  # share of a morph's largest offset, below which a vertex is left out of it


@dataclass(frozen=True, eq=False)
class Pivots:
    """A node's pivots and offsets, each (3,), which move it as it turns and scales."""

    rotation_offset: Array
    rotation_pivot: Array
    scaling_offset: Array
    scaling_pivot: Array

    def shift(self, rotation: Array, scale: Array) -> Array:
        """Return what they add to the node's translation, for (..., 4) and (..., 3) transforms."""
        inner = self.scaling_offset + self.scaling_pivot * (1 - scale) - self.rotation_pivot
        return self.rotation_offset + self.rotation_pivot + quat.rotate(rotation, inner)  # type: ignore[no-any-return]


class FbxFile:
    object_axes = np.eye(4)  # an imported object's world matrix is `to_world` @ its node's @ this

    def __init__(self, root: Element, version: int) -> None:
        self.root, self.version = root, version
        self.objects = root.child(b"Objects").children
        self.links = root.child(b"Connections").children
        taken = {each.uid for each in self.objects}
        self._free = (uid for uid in itertools.count(1_000_001) if uid not in taken)
        self._connected: dict[int, list[Element]] | None = None  # by the id of what they are under
        self.lean = False  # its meshes are only kept for their morph targets
        self.remove(each for each in self.objects if each.kind in _TAKE_PARTS)

    @cached_property
    def to_world(self) -> Array:
        """Return the (4, 4) matrix from the file's space to Blender's."""
        given = self.root.child(b"GlobalSettings").properties()
        axes = np.zeros((3, 3))
        for row, (name, usual, way) in enumerate(
            ((b"Coord", 0, 1), (b"Front", 1, -1), (b"Up", 2, 1))
        ):
            column, sign = (given.get(name + end, [None])[0] for end in (b"Axis", b"AxisSign"))
            axes[row, usual if column is None else column] = way * (sign or 1)
        matrix = np.eye(4)
        # Blender reads left-handed axes as its own.
        matrix[:3, :3] = axes if np.linalg.det(axes) > 0 else np.eye(3)
        matrix[:3, :3] *= given.get(b"UnitScaleFactor", [1.0])[0] * _CENTIMETRE
        return matrix

    @property
    def models(self) -> list[Element]:
        """List the objects that are nodes, in the order of the `tree`."""
        return [each for each in self.objects if each.kind == b"Model"]

    def model_properties(self, model: Element) -> dict[bytes, list[Any]]:
        """Return a node's properties, with the file's defaults for those that it lacks."""
        return self._model_template | model.properties()

    @cached_property
    def _model_template(self) -> dict[bytes, list[Any]]:
        kinds = self.root.child(b"Definitions").all(b"ObjectType")
        own = next((each for each in kinds if each.values[0] == b"Model"), element(b""))
        return own.child(b"PropertyTemplate").properties()

    def pivots(self, model: Element) -> Pivots:
        given = self.model_properties(model)
        names = (b"RotationOffset", b"RotationPivot", b"ScalingOffset", b"ScalingPivot")
        return Pivots(*(_vector(given, name) for name in names))

    def tree(self) -> NodeTree:
        models = self.models
        index = {model.uid: number for number, model in enumerate(models)}
        pairs = (each.values[1:3] for each in self.links if each.values[0] == b"OO")
        parents = {child: index[parent] for child, parent in pairs if parent in index}
        given = list(map(self.model_properties, models))
        # Without RotationActive, a node has no rotation order and no pre- or post-rotation.
        spaces = [each if each.get(b"RotationActive", [0])[0] else {} for each in given]
        pre, post = (
            quat.from_euler(np.radians([_vector(each, name) for each in spaces]), "XYZ")
            for name in (b"PreRotation", b"PostRotation")
        )
        orders = [_ORDERS[each.get(b"RotationOrder", [0])[0]] for each in spaces]
        eulers, rows = EulerAxes(pre, quat.inverse(post), orders), []
        for node, (model, own) in enumerate(zip(models, given, strict=True)):
            rotation = eulers.decode(node, np.radians(_vector(own, CHANNELS["rotation"])))
            scale = _vector(own, CHANNELS["scale"], 1.0)
            shift = self.pivots(model).shift(rotation, scale)
            rows.append((_vector(own, CHANNELS["translation"]) + shift, rotation, scale))
        default = Transforms(*map(np.array, zip(*rows, strict=True)))
        above = [parents.get(model.uid, -1) for model in models]
        return NodeTree([model.name for model in models], above, default, eulers)

    def below(self, parent: Element, subclass: bytes) -> list[Element]:
        """List the objects of a subclass, other than nodes, that are connected to another."""
        if self._connected is None:
            known, self._connected = {e.uid: e for e in self.objects if e.kind != b"Model"}, {}
            for _, child, owner, *_ in (each.values for each in self.links):
                if child in known:
                    self._connected.setdefault(owner, []).append(known[child])
        return [each for each in self._connected.get(parent.uid, ()) if each.subclass == subclass]

    def morph_channels(self, model: Element) -> list[Element]:
        """List the objects that hold the weights of a node's morph targets."""
        morphers = [
            e for mesh in self.below(model, b"Mesh") for e in self.below(mesh, b"BlendShape")
        ]
        return [each for one in morphers for each in self.below(one, b"BlendShapeChannel")]

    def meshes(self) -> list[MeshNode]:
        found = []
        for node, model in enumerate(self.models):
            if model.subclass == b"Mesh" and self.below(model, b"Mesh"):
                channels = self.morph_channels(model)
                shapes = (self.below(channel, b"Shape")[-1:] for channel in channels)
                names = [[e.name for e in (*s, c)] for s, c in zip(shapes, channels, strict=True)]
                weights = np.array([each.value(b"DeformPercent", 0.0) / 100 for each in channels])
                found.append(MeshNode(node, [model.name], names, weights))
        return found

    def rename(self, names: Mapping[str, str]) -> None:
        for each in self.objects:
            if (name := each.name) in names:
                each.values[1] = names[name].encode() + each.values[1][len(name.encode()) :]

    def embed_textures(self, find: Callable[[str, str], bytes | None]) -> None:
        """Pack the pictures that `find` gives for a relative and a whole path into the file."""
        for video in (each for each in self.objects if each.kind == b"Video"):
            paths = (video.value(key, b"") for key in (b"RelativeFilename", b"Filename"))
            if not video.value(b"Content") and (
                picture := find(*(path.decode(errors="replace") for path in paths))
            ):
                video.put(element(b"Content", b"R", picture))

    def points(self, mesh: MeshNode) -> Array | None:
        """Return the mesh's (V, 3) vertices, which are in Blender's order."""
        geometry = self.below(self.models[mesh.node], b"Mesh")[0]
        return np.array(geometry.value(b"Vertices", ()), float).reshape(-1, 3)

    def add_target(self, mesh: MeshNode, name: str, offsets: Array) -> None:
        """Add a morph target that moves the mesh's `points` by these (V, 3) offsets."""
        geometry, version = self.below(self.models[mesh.node], b"Mesh")[0], _version(100)
        morphers = self.below(geometry, b"BlendShape") or [
            self._add(geometry.uid, b"Deformer", geometry.name, b"Deformer:BlendShape", version)
        ]
        weight = element(b"DeformPercent", b"D", 0.0), element(b"FullWeights", b"d", [100.0])
        classes = b"SubDeformer:BlendShapeChannel"
        channel = self._add(morphers[-1].uid, b"Deformer", name, classes, version, *weight)
        sizes = np.abs(offsets).max(axis=1)
        moved = np.union1d(np.flatnonzero(sizes > _UNMOVED * sizes.max()), [0])
        self._add(channel.uid, b"Geometry", name, b"Geometry:Shape", *_shape(moved, offsets[moved]))

    def add_root(self, name: str, tops: Sequence[int], place: Array) -> int:
        """Put a joint between these siblings and their parent, at `place`, (3,), in the parent."""
        models, channel = self.models, CHANNELS["translation"]
        uids, nodes = {models[top].uid for top in tops}, {0, *(model.uid for model in models)}
        ties = [e for e in self.links if e.values[1] in uids and e.values[2] in nodes]
        own = element(b"Properties70", children=[animatable(channel, *place)])
        root = self._add(ties[0].values[2], b"Model", name, b"Model:LimbNode", _version(232), own)
        flags = element(b"TypeFlags", b"S", b"Skeleton")
        self._add(root.uid, b"NodeAttribute", name, b"NodeAttribute:LimbNode", flags)
        for tie in ties:
            tie.values[2] = root.uid
        for model in (models[top] for top in tops):
            moved = _vector(self.model_properties(model), channel) - place
            model.children[:] = model.with_properties(animatable(channel, *moved)).children
        return len(models)

    def drop_meshes(self) -> None:
        """Keep only the nodes, and of each mesh what its morph weights need to be keyed."""
        self.lean, kept = True, set()
        for model in (each for each in self.models if self.morph_channels(each)):
            for mesh in self.below(model, b"Mesh"):
                mesh.children[:] = [
                    element(b"Vertices", b"d", np.zeros(9)),
                    element(b"PolygonVertexIndex", b"i", [0, 1, -3]),
                    element(b"GeometryVersion", b"I", 124),
                ]
                kept |= {mesh.uid, *(each.uid for each in self.below(mesh, b"BlendShape"))}
            for channel in self.morph_channels(model):
                for shape in self.below(channel, b"Shape"):
                    shape.children[:] = _shape(np.zeros(1, int), np.zeros((1, 3)))
                    kept |= {channel.uid, shape.uid}
        self.remove(e for e in self.objects if e.kind not in _SKELETON_PARTS and e.uid not in kept)

    def copy(self) -> "FbxFile":
        """Return a file whose lists of objects and connections can be changed by themselves."""
        sections = [each._replace(children=list(each.children)) for each in self.root.children]
        copy = FbxFile(self.root._replace(children=sections), self.version)
        copy.lean = self.lean
        return copy

    def replace(self, new: Element) -> None:
        """Put an object in the place of the one with its id."""
        self.objects[:] = [
            new if each.values[0] == new.values[0] else each for each in self.objects
        ]

    def remove(self, doomed: Iterable[Element]) -> None:
        """Remove objects, their connections, and their entries in bind poses."""
        if not (uids := {each.uid for each in doomed}):
            return
        self._connected = None
        self.objects[:] = [each for each in self.objects if each.uid not in uids]
        self.links[:] = [each for each in self.links if uids.isdisjoint(each.values[1:])]
        for pose in [each for each in self.objects if each.kind == b"Pose"]:
            kept = [each for each in pose.children if each.value(b"Node") not in uids]
            pose = pose._replace(children=kept)
            pose.put(element(b"NbPoseNodes", b"I", len(list(pose.all(b"PoseNode")))))
            self.replace(pose)

    def add(self, kind: bytes, name: str, classes: bytes, *children: Element) -> Element:
        """Add an object, as `new_object` makes it."""
        self.objects.append(new_object(kind, next(self._free), name, classes, *children))
        return self.objects[-1]

    def _add(self, parent: int, kind: bytes, name: str, classes: bytes, *parts: Element) -> Element:
        made = self.add(kind, name, classes, *parts)
        self.links.append(link(made.uid, parent))
        self._connected = None
        return made


def _vector(properties: Mapping[bytes, list[Any]], name: bytes, default: float = 0.0) -> Array:
    return np.array(properties.get(name, [default] * 3), float)


def _version(number: int) -> Element:
    return element(b"Version", b"I", number)


def _shape(vertices: Array, offsets: Array) -> list[Element]:
    return [
        _version(100),
        element(b"Indexes", b"i", vertices),
        element(b"Vertices", b"d", offsets.ravel()),
        element(b"Normals", b"d", np.zeros(offsets.size)),
    ]
