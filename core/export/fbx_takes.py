"""Add clips to an FBX file as takes."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..math.vec import Array
from .animation import WEIGHTS, Animation, Curve
from .fbx_elements import Element, animatable, element, link, text_property, time_property
from .fbx_file import CHANNELS, FbxFile
from .nodes import NodeTree
from .reduce import ROUNDING

_TICKS, _NEW_TICKS = 46_186_158_000, 141_120_000  # in a second, before and since FBX 2019.5
_OLD_TIME_CODE = 127
_TIME_MODES = {120: 1, 100: 2, 60: 3, 50: 4, 48: 5, 30: 6, 29.97: 9, 25: 10, 24: 11, 59.94: 17}
_CUSTOM_RATE = 14
_STEPPED, _LINEAR = 0x2, 0x4 | 0x100  # a key's interpolation, and its automatic tangent
_KEY_DATA = np.array([0, 0, 0x0D050D05, 0], np.int32).view(np.float32)  # tangent weights of a third
_LETTERS = {"translation": "T", "rotation": "R", "scale": "S"}


def with_takes(
    source: FbxFile, tree: NodeTree, animations: Sequence[Animation], top_bone: int
) -> Element:
    """Return the elements of a file that has these clips. The `source` stays as it is.

    Each foot's contacts become a curve on a custom property of the node `top_bone`.
    """
    file, morphed = source.copy(), dict[int, Array]()
    for curve in (c for each in animations for c in each.curves if c.path == WEIGHTS):
        moved = np.abs(curve.values - curve.default).max(axis=0) > ROUNDING
        morphed[curve.node] = moved | morphed.get(curve.node, False)
    takes = [_Take(file, tree, each, _ticks(file), morphed) for each in animations]
    models, marked = file.models, dict[int, list[Element]]()
    for take in takes:
        for node, properties in take.write(models, top_bone).items():
            marked.setdefault(node, []).extend(properties)
    changed = {models[node].uid: models[node].with_properties(*p) for node, p in marked.items()}
    file.objects[:] = [changed.get(each.uid, each) for each in file.objects]
    if file.lean:
        _drop_idle_meshes(file, tree, set(morphed))
    _set_timing(file, takes)
    _count_objects(file)
    return file.root


@dataclass(frozen=True, eq=False)
class _Take:
    file: FbxFile
    tree: NodeTree
    animation: Animation
    ticks: int  # in a second
    morphed: dict[int, Array]  # by node, which of its morph targets any take moves

    @property
    def end(self) -> int:
        return round(self.animation.seconds * self.ticks)

    def write(self, models: Sequence[Element], top_bone: int) -> dict[int, list[Element]]:
        """Add the take's objects, and return by node the properties that it must then have."""
        file, animation = self.file, self.animation
        stack = file.add(b"AnimationStack", animation.name, b"AnimStack")
        ends = {b"Start": 0, b"Stop": self.end}
        span = (time_property(k + e, ends[e]) for k in (b"Local", b"Reference") for e in ends)
        events = text_property(b"posewright", json.dumps(animation.described()), b"U")
        stack.children[:] = stack.with_properties(*span, events).children
        layer = file.add(b"AnimationLayer", animation.name, b"AnimLayer").uid
        file.links.append(link(layer, stack.uid))

        needed: dict[int, list[Element]] = {}
        for curve in self._with_pivots(models):
            model = models[curve.node]
            if curve.path == WEIGHTS:
                self._write_weights(layer, model, curve)
                continue
            name, values = CHANNELS[curve.path], curve.values
            if curve.path == "rotation" and self.tree.eulers:
                values = np.degrees(self.tree.eulers.encode(curve.node, values))
            columns = dict(zip((b"X", b"Y", b"Z"), values[curve.keys].T, strict=True))
            self._write_curves(layer, _LETTERS[curve.path], model.uid, name, curve.keys, columns)
            default = file.model_properties(model).get(name, [float(curve.path == "scale")] * 3)
            needed.setdefault(curve.node, []).append(animatable(name, *default, flags=b"A+"))
        for name, (keys, planted) in self._contact_curves().items():
            owner = models[top_bone].uid
            self._write_curves(layer, name.decode(), owner, name, keys, {name: planted}, _STEPPED)
            needed.setdefault(top_bone, []).append(animatable(name, 0.0, flags=b"A+U"))
        return needed

    def _with_pivots(self, models: Sequence[Element]) -> list[Curve]:
        """Return the curves, with what each node's pivots add taken out of its translation."""
        curves = {(curve.node, curve.path): curve for curve in self.animation.curves}
        for node in sorted({node for node, path in curves if path != WEIGHTS}):
            pivots = self.file.pivots(models[node])
            if not np.any(list(vars(pivots).values())):
                continue
            translation, rotation, scale = (
                curves[node, path].values if (node, path) in curves else default[node][None]
                for path, default in vars(self.tree.default).items()
            )
            values = translation - pivots.shift(rotation, scale)
            curves[node, "translation"] = Curve(
                node, "translation", values, np.arange(len(values)), values[0]
            )
        return list(curves.values())

    def _write_weights(self, layer: int, model: Element, curve: Curve) -> None:
        channels, name = self.file.morph_channels(model), b"DeformPercent"
        for target in np.flatnonzero(self.morphed[curve.node]).tolist():
            columns = {name: 100 * curve.values[curve.keys, target]}
            self._write_curves(
                layer, name.decode(), channels[target].uid, name, curve.keys, columns
            )

    def _contact_curves(self) -> dict[bytes, tuple[Array, Array]]:
        """Return keys and values, 1 while a foot is planted, by a name such as contact_leg_l."""
        planted: dict[bytes, Array] = {}
        for each in self.animation.events.contacts:
            # In lower case, as three.js takes a name with R, S or T in it for a transform.
            name = f"contact_{each.leg.replace('.', '_').lower()}".encode()
            planted.setdefault(name, np.zeros(self.animation.frames))[each.start : each.end + 1] = 1
        changes = {n: np.flatnonzero(np.diff(each, prepend=-1)) for n, each in planted.items()}
        return {name: (keys, planted[name][keys]) for name, keys in changes.items()}

    def _write_curves(
        self,
        layer: int,
        label: str,
        owner: int,
        keyed: bytes,
        keys: Array,
        columns: dict[bytes, Array],
        interpolation: int = _LINEAR,
    ) -> None:
        """Key the property `keyed` of the object `owner`, with a curve for each of its parts."""
        file = self.file
        times = np.round(keys * (self.ticks / self.animation.fps)).astype(np.int64)
        parts = [animatable(b"d|" + part, values[0]) for part, values in columns.items()]
        table = element(b"Properties70", children=parts)
        group = file.add(b"AnimationCurveNode", label, b"AnimCurveNode", table).uid
        file.links += [link(group, layer), link(group, owner, keyed)]
        for part, values in columns.items():
            curve = file.add(
                b"AnimationCurve",
                "",
                b"AnimCurve",
                element(b"Default", b"D", float(values[0])),
                element(b"KeyVer", b"I", 4008),
                element(b"KeyTime", b"l", times),
                element(b"KeyValueFloat", b"f", values),
                element(b"KeyAttrFlags", b"i", [interpolation]),
                element(b"KeyAttrDataFloat", b"f", _KEY_DATA),
                element(b"KeyAttrRefCount", b"i", [len(keys)]),
            )
            file.links.append(link(curve.uid, group, b"d|" + part))


def _ticks(file: FbxFile) -> int:
    """Return how many of the file's units of time make a second."""
    code = file.root.child(b"FBXHeaderExtension").child(b"OtherFlags").value(b"TCDefinition")
    new = file.version >= 8000 if code is None else code != _OLD_TIME_CODE
    return _NEW_TICKS if new else _TICKS


def _drop_idle_meshes(file: FbxFile, tree: NodeTree, morphing: set[int]) -> None:
    """Remove each mesh whose weights have no keys. Its node stays if it has children or keys."""
    doomed, keyed = [], {each.values[2] for each in file.links if each.values[0] == b"OP"}
    for node, model in enumerate(file.models):
        if model.subclass != b"Mesh" or node in morphing:
            continue
        meshes, channels = file.below(model, b"Mesh"), file.morph_channels(model)
        doomed += [*meshes, *(each for mesh in meshes for each in file.below(mesh, b"BlendShape"))]
        doomed += [*channels, *(each for one in channels for each in file.below(one, b"Shape"))]
        if node in tree.parents or model.uid in keyed:
            file.replace(model._replace(values=[*model.values[:2], b"Null"]))
        else:
            doomed.append(model)
    file.remove(doomed)


def _set_timing(file: FbxFile, takes: Sequence[_Take]) -> None:
    """Give the file the first take's rate and length, and list all the takes."""
    root, first = file.root, takes[0].animation
    mode = _TIME_MODES.get(round(first.fps, 2), _CUSTOM_RATE)
    settings = root.child(b"GlobalSettings").with_properties(
        element(b"P", b"SSSSI", b"TimeMode", b"enum", b"", b"", mode),
        element(b"P", b"SSSSD", b"CustomFrameRate", b"double", b"Number", b"", float(first.fps)),
        time_property(b"TimeSpanStart", 0),
        time_property(b"TimeSpanStop", takes[0].end),
    )
    root.put(settings)
    documents, active = root.child(b"Documents"), text_property(b"ActiveAnimStackName", first.name)
    for document in list(documents.all(b"Document"))[:1]:
        documents.put(document.with_properties(active))
    listed = [element(b"Current", b"S", first.name.encode())]
    for take in takes:
        name = take.animation.name.encode()
        spans = [element(kind, b"LL", 0, take.end) for kind in (b"LocalTime", b"ReferenceTime")]
        parts = [element(b"FileName", b"S", name + b".tak"), *spans]
        listed.append(element(b"Take", b"S", name, children=parts))
    root.put(element(b"Takes", children=listed))


def _count_objects(file: FbxFile) -> None:
    """Bring the file's Definitions up to date, by which Autodesk's reader makes its objects."""
    definitions = file.root.child(b"Definitions")
    counts = Counter({b"GlobalSettings": 1}) + Counter(each.kind for each in file.objects)
    known = {each.values[0]: each.children for each in definitions.all(b"ObjectType")}
    definitions.children[:] = [each for each in definitions.children if each.kind != b"ObjectType"]
    definitions.put(element(b"Count", b"I", counts.total()))
    for kind, count in counts.items():
        entry = element(b"ObjectType", b"S", kind, children=list(known.get(kind, ())))
        entry.put(element(b"Count", b"I", count))
        definitions.children.append(entry)
