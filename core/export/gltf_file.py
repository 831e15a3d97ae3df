"""A character's glTF or VRM file, with its own animations taken out, ready to be given others."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..formats.gltf import EXTRAS
from ..math.vec import Array
from .animation import WEIGHTS, Animation, Curve
from .gltf_data import VERTEX_DATA, GltfData, Json
from .nodes import MeshNode, NodeTree, Transforms

Y_UP = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])  # to Blender's axes
_TO_XYZW, _TO_WXYZ = [1, 2, 3, 0], [3, 0, 1, 2]
_ACCESSOR_BYTES = 130  # of JSON; a curve keeps all its frames if its own times would cost more
_POINTER = "KHR_animation_pointer"
_NODE_KEYS = ("name", "children", "translation", "rotation", "scale", "matrix", "extras")


class GltfFile:
    to_world = Y_UP  # from the file's space to Blender's
    object_axes = Y_UP.T  # an imported object's world matrix is `to_world` @ its node's @ this

    def __init__(self, data: GltfData) -> None:
        self.data, self.document = data, data.document
        self._stand_ins: dict[int, tuple[Json, MeshNode]] = {}  # for dropped meshes, by node
        samplers = [s for each in self.document.pop("animations", ()) for s in each["samplers"]]
        data.drop_accessors({each[key] for each in samplers for key in ("input", "output")})
        for key in ("extensionsUsed", "extensionsRequired"):
            self.document[key] = [name for name in self.document.get(key, ()) if name != _POINTER]

    def tree(self) -> NodeTree:
        nodes = self.document["nodes"]
        parents = {child: n for n, node in enumerate(nodes) for child in node.get("children", ())}
        default = Transforms(*map(np.array, zip(*map(_transform, nodes), strict=True)))
        names = [node.get("name", "") for node in nodes]
        return NodeTree(names, [parents.get(n, -1) for n in range(len(nodes))], default)

    def meshes(self) -> list[MeshNode]:
        found = []
        for number, node in enumerate(self.document["nodes"]):
            if "mesh" in node:
                mesh = self.document["meshes"][node["mesh"]]
                names = node.get("name"), mesh.get("name"), f"Mesh_{node['mesh']}"
                targets = [[name] for name in self._target_names(mesh)]
                weights = node.get("weights") or mesh.get("weights") or [0.0] * len(targets)
                found.append(
                    MeshNode(number, [*filter(None, names)], targets, np.array(weights, float))
                )
        return found

    def _target_names(self, mesh: Json) -> list[str]:
        """Name a mesh's morph targets as Blender's importer does."""
        extras, names = mesh.get("extras"), []
        given = extras.get("targetNames") or () if isinstance(extras, dict) else ()
        for number, target in enumerate(mesh["primitives"][0].get("targets", ())):
            data = self.document["accessors"][target["POSITION"]] if "POSITION" in target else {}
            name = str(given[number]) if number < len(given) else ""
            names.append(name or data.get("name") or f"target_{number}")
        return names

    def rename(self, names: Mapping[str, str]) -> None:
        for kind in ("nodes", "meshes", "skins", "scenes"):
            for entry in (each for each in self.document.get(kind, ()) if "name" in each):
                entry["name"] = names.get(entry["name"], entry["name"])

    def points(self, mesh: MeshNode) -> Array | None:
        """Return the mesh's (V, 3) vertices in Blender's order, or None if they are compressed."""
        parts = self._used_points(mesh)
        return np.concatenate([points[used] for points, used in parts]) if parts else None

    def _used_points(self, mesh: MeshNode) -> list[tuple[Array, Array]]:
        """List each primitive's vertices, and the numbers of those that its faces use."""
        parts = []
        for primitive in self._mesh(mesh.node)["primitives"]:
            if (points := self.data.read(primitive["attributes"]["POSITION"])) is None:
                return []
            indices = self.data.read(primitive["indices"]) if "indices" in primitive else None
            parts.append(
                (points, np.arange(len(points)) if indices is None else np.unique(indices))
            )
        return parts

    def add_target(self, mesh: MeshNode, name: str, offsets: Array) -> None:
        """Add a morph target that moves the mesh's `points` by these (V, 3) offsets."""
        own, done = self._mesh(mesh.node), 0
        names = self._target_names(own)
        for primitive, (points, used) in zip(
            own["primitives"], self._used_points(mesh), strict=True
        ):
            moves = np.zeros(points.shape)
            moves[used], done = offsets[done : done + len(used)], done + len(used)
            targets = primitive.setdefault("targets", [])
            target = {"POSITION": self.data.add_sparse(moves)}
            if targets and "NORMAL" in targets[0]:
                target["NORMAL"] = self.data.add_sparse(0 * moves)
            targets.append(target)
        extras = own["extras"] if isinstance(own.get("extras"), dict) else {}
        own["extras"] = extras | {"targetNames": [*names, name]}
        nodes = self.document["nodes"]
        users = [node for node in nodes if node.get("mesh") == nodes[mesh.node]["mesh"]]
        for owner in (each for each in (own, *users) if "weights" in each):
            owner["weights"].append(0.0)

    def _mesh(self, node: int) -> Json:
        mesh: Json = self.document["meshes"][self.document["nodes"][node]["mesh"]]
        return mesh

    def add_root(self, name: str, tops: Sequence[int], place: Array) -> int:
        """Put a joint between these siblings and their parent, at `place`, (3,), in the parent."""
        nodes = self.document["nodes"]
        root = self.data.append("nodes", {"name": name, "translation": place.tolist()})
        lists = [node.get("children", []) for node in nodes]
        lists += [scene.get("nodes", []) for scene in self.document.get("scenes", ())]
        for siblings in lists:
            if tops[0] in siblings:
                siblings[:] = [*(each for each in siblings if each not in tops), root]
        nodes[root]["children"] = list(tops)
        for top in tops:
            nodes[top] = _with_trs(nodes[top])
            nodes[top]["translation"] = (_transform(nodes[top])[0] - place).tolist()
        tree = self.tree()
        for skin in self.document.get("skins", ()):
            if root in tree.above(skin["joints"][0]):
                self._add_joint(skin, root, tree.default_world)
        return root

    def _add_joint(self, skin: Json, joint: int, world: Array) -> None:
        if (number := skin.get("inverseBindMatrices")) is not None:
            if (binds := self.data.read(number)) is None:
                return  # the node carries the skin all the same
            # No vertex follows it, so it need only be bound as the others are in the default pose.
            first = world[skin["joints"][0]] @ binds[0].reshape(4, 4).T
            own = (np.linalg.inv(world[joint]) @ first).T
            own[:, 3] = 0, 0, 0, 1
            matrices = np.vstack([binds[: len(skin["joints"])], own.reshape(1, 16)])
            skin["inverseBindMatrices"] = self.data.add_accessor(matrices)
            self.data.drop_accessors({number})
        skin["joints"].append(joint)
        skin["skeleton"] = joint

    def drop_meshes(self) -> None:
        """Keep only the nodes and skins, and of each mesh what its weights need to be keyed."""
        document, kept = self.document, ("asset", "scene", "scenes", "nodes", "skins")
        self._stand_ins = {
            mesh.node: (self._mesh(mesh.node), mesh) for mesh in self.meshes() if mesh.targets
        }
        for key in document.keys() - {*kept, "accessors", "bufferViews"}:
            del document[key]
        document["nodes"] = [{k: n[k] for k in _NODE_KEYS if k in n} for n in document["nodes"]]
        for entry in (*document.get("scenes", ()), *document.get("skins", ())):
            entry.pop("extensions", None)
        self.data.drop_accessors(set(range(len(document.get("accessors", ())))))

    def with_animations(self, animations: Sequence[Animation]) -> bytes:
        """Return the bytes of a GLB that has these clips. The file itself stays as it is."""
        document = {k: list(v) if isinstance(v, list) else v for k, v in self.document.items()}
        data, nodes = GltfData(document, list(self.data.views)), document["nodes"]
        keyed = {(curve.node, curve.path) for each in animations for curve in each.curves}
        for node, path in sorted(keyed):
            nodes[node] = _with_trs(nodes[node])  # a node with a matrix may not be animated
            if path == WEIGHTS and node in self._stand_ins:
                nodes[node]["mesh"] = _add_stand_in(data, *self._stand_ins[node])
        document["animations"] = [_animation(data, each) for each in animations]
        return data.glb()


def _transform(node: Json) -> tuple[Array, Array, Array]:
    """Return a node's translation, rotation and scale."""
    if "matrix" in node:
        parts = Transforms.of(np.array(node["matrix"], float).reshape(4, 4).T)
        return parts.translation, parts.rotation, parts.scale
    rotation = np.array(node.get("rotation", (0, 0, 0, 1)), float)[_TO_WXYZ]
    return (
        np.array(node.get("translation", (0, 0, 0)), float),
        rotation / (np.linalg.norm(rotation) or 1.0),
        np.array(node.get("scale", (1, 1, 1)), float),
    )


def _with_trs(node: Json) -> Json:
    """Return a copy of a node that has a translation, rotation and scale in place of a matrix."""
    copy = dict(node)
    if copy.pop("matrix", None):
        translation, rotation, scale = _transform(node)
        parts = {"translation": translation, "rotation": rotation[_TO_XYZW], "scale": scale}
        copy |= {key: values.tolist() for key, values in parts.items()}
    return copy


def _add_stand_in(data: GltfData, mesh: Json, node: MeshNode) -> int:
    """Add a mesh of no size, with the primitives and targets by which engines name its curves."""
    view = data.add_view(bytes(36), target=VERTEX_DATA, byteStride=12)
    point = {"POSITION": data.add_accessor(np.zeros((3, 3)), bounded=True, bufferView=view)}
    primitive = {"attributes": point, "targets": [point] * len(node.targets)}
    entry = {
        "primitives": [primitive] * len(mesh["primitives"]),
        "weights": node.weights.tolist(),
        "extras": {"targetNames": [names[0] for names in node.targets]},
    }
    return data.append("meshes", entry | ({"name": mesh["name"]} if "name" in mesh else {}))


def _animation(data: GltfData, animation: Animation) -> Json:
    """Add a clip's accessors, all in one buffer view, and return its entry."""
    chunk, view = bytearray(), len(data.views)
    times: dict[bytes, int] = {}

    def add(values: Array, bounded: bool = False) -> int:
        number = data.add_accessor(values, bounded, bufferView=view, byteOffset=len(chunk))
        chunk.extend(values.astype("<f4").tobytes())
        return number

    samplers: list[Any] = []
    for curve in animation.curves:
        keys = _cheapest_keys(curve)
        if (shared := keys.tobytes()) not in times:
            times[shared] = add(keys[:, None] / animation.fps, bounded=True)
        values = curve.values[keys]
        values = values[:, _TO_XYZW] if curve.path == "rotation" else values
        output = add(values.reshape(-1, 1) if curve.path == WEIGHTS else values)
        samplers.append({"input": times[shared], "output": output})
    data.add_view(bytes(chunk))
    channels = [
        {"sampler": number, "target": {"node": curve.node, "path": curve.path}}
        for number, curve in enumerate(animation.curves)
    ]
    extras = {EXTRAS: animation.described()}
    return {"name": animation.name, "channels": channels, "samplers": samplers, "extras": extras}


def _cheapest_keys(curve: Curve) -> Array:
    """Return the curve's keys, or all its frames if sharing their times takes fewer bytes."""
    frames, width = curve.values.shape
    own = len(curve.keys) * 4 * (width + 1) + _ACCESSOR_BYTES
    return np.arange(frames) if len(curve.keys) > 2 and frames * 4 * width < own else curve.keys
