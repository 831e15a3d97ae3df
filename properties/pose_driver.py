"""A rig's pose drivers, stored as `Object.posewright_drivers`, to and from the core's model."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import bpy
from bpy import props
from bpy.types import ID, Context, Object, PropertyGroup

from ..core.errors import PosewrightError
from ..core.pose_driver import file_format
from ..core.pose_driver.model import Driver, Output, Target, Transform, triple, unused
from ..core.pose_driver.settings import DriverSettings, TargetSettings
from . import declared
from .declared import group
from .updates import suppress_updates, updates_suppressed

FORMAT_VERSION = 2
# For what only changes the view, which a shot may do to a linked rig too.
_VIEW: dict[str, Any] = {"options": set(), "override": {"LIBRARY_OVERRIDABLE"}}

# Called with the object and the driver's item when a user changes it. The layer above fills it.
listeners: list[Callable[[Object, Any], None]] = []


def drivers_of(rig: Object) -> Any:
    """Return the rig's stored pose drivers, or raise if a newer release saved them."""
    stored = getattr(rig, "posewright_drivers", None)
    if stored is None:
        raise PosewrightError("Posewright is not registered. Call posewright.register() first.")
    if stored.version > FORMAT_VERSION:
        raise PosewrightError(
            f"The pose drivers of '{rig.name}' were saved by a newer Posewright. "
            "Update it to edit them."
        )
    return stored


def _above(item: Any, levels: int) -> Any:
    """Return the driver, at one level, or the target, at two, that holds this item."""
    return item.id_data.path_resolve(
        "].".join(item.path_from_id().rstrip("]").split("].")[:levels]) + "]"
    )


def _changed(self: Any, _context: Context) -> None:
    if not updates_suppressed() and self.id_data.posewright_drivers.version <= FORMAT_VERSION:
        for listener in listeners:
            listener(self.id_data, _above(self, 1))


def _moved(self: Any, context: Context) -> None:
    if not updates_suppressed():
        _above(self, 2).controls = ""  # they led to the old values
    _changed(self, context)


def _target_named(self: Any, context: Context) -> None:
    """Make a renamed target's name unique, since buttons find a target by its name."""
    if not updates_suppressed():
        driver = _above(self, 1)
        others = [each.name for each in driver.targets if each != self]
        with suppress_updates():
            self.name = unused(self.name.strip() or "Target", others)
        if driver.solo and driver.solo not in others:
            driver.solo = self.name
        rename_factors(driver, others, self.name)
    _changed(self, context)


def rename_factors(item: Any, kept: Collection[str], new: str) -> None:
    """In the combinations of a driver, give the name `new` to its target that is not `kept`."""
    for other in item.id_data.posewright_drivers.drivers:
        for number in (n for n, parent in enumerate(other.parents) if parent.name == item.uid):
            for factor in (target.factors[number] for target in other.targets):
                factor.name = factor.name if factor.name in kept else new


def _vectors(update: Callable[..., None]) -> dict[str, Any]:
    common: dict[str, Any] = {"options": set(), "update": update}
    return {
        "location": props.FloatVectorProperty(name="Location", subtype="TRANSLATION", **common),
        "rotation": props.FloatVectorProperty(name="Rotation", subtype="EULER", **common),
        "scale": props.FloatVectorProperty(
            name="Scale", subtype="XYZ", default=(1, 1, 1), **common
        ),
    }


def _text(label: str, description: str = "") -> Any:
    return props.StringProperty(name=label, description=description, update=_changed)


def _number(label: str, description: str, **more: Any) -> Any:
    return props.FloatProperty(
        name=label, description=description, options=set(), update=_changed, **more
    )


def _as_angle(name: str) -> Any:
    """Declare a property that shows the named setting in degrees."""
    spec = declared.specs(DriverSettings)[name]
    return props.FloatProperty(
        name=spec.label,
        description=spec.description,
        subtype="ANGLE",
        min=spec.low,
        options=set(),
        get=lambda self: getattr(self, name),
        set=lambda self, value: setattr(self, name, value),
    )


def _list(kind: str, item: type[PropertyGroup]) -> dict[str, Any]:
    active = props.IntProperty(name=kind.replace("_", " ").title(), **_VIEW)
    return {f"{kind}s": props.CollectionProperty(type=item), f"active_{kind}": active}


def _reference(name: str) -> dict[str, Any]:
    """Declare a pointer to any datablock.

    Shape keys go by their mesh, as Blender cannot link them by themselves.
    """
    return {name: props.PointerProperty(type=ID), "in_shape_keys": props.BoolProperty()}


def referent(row: Any, name: str) -> Any:
    """Read a pointer that `_reference` declared."""
    found = getattr(row, name)
    return found.shape_keys if found and row.in_shape_keys else found


def refer(row: Any, name: str, to: Any) -> None:
    """Set a pointer that `_reference` declared."""
    row.in_shape_keys = isinstance(to, bpy.types.Key)
    setattr(row, name, to.user if row.in_shape_keys else to)


_Name = group("driver_bone", bone=_text("Bone"))
_Named = group("driver_named")  # every group has a name
_Source = group("driver_source", **_vectors(_moved))
_Driven = group("driver_driven", bone=_text("Bone"), **_vectors(_changed))
_Point = group(
    "driver_point",
    x=_number("From", "The target's activation", min=0, max=1),
    y=_number("To", "What it becomes", min=0, max=1),
)
_Output = group(
    "driver_output",
    is_shape_key=props.BoolProperty(default=True, options={"HIDDEN"}),
    mesh=props.PointerProperty(type=Object, name="Mesh", update=_changed),
    **_reference("owner"),
    path=_text("Path", "The shape key, or the property's data path"),
    index=props.IntProperty(name="Index", min=0, options=set(), update=_changed),
    value=_number("Value", "At the target's full weight", default=1.0),
    rest=_number("Rest", "With no weight; if several targets drive it, the first one's counts"),
    borrowed=props.BoolProperty(options={"HIDDEN"}),
)
_Target = group(
    "driver_target",
    name=props.StringProperty(name="Name", update=_target_named),
    **declared.properties_of(TargetSettings, lambda _: _changed),
    sources=props.CollectionProperty(type=_Source),
    **_list("output", _Output),
    **_list("bone", _Driven),
    **_list("point", _Point),
    controls=props.StringProperty(),  # JSON
    factors=props.CollectionProperty(type=_Named),
    link=props.StringProperty(),  # JSON
    link_action=props.PointerProperty(type=bpy.types.Action),
)
# How a corrective shape key looked when it was approved.
_Sculpt = group(
    "driver_sculpt",
    mesh=props.PointerProperty(type=Object),
    key=props.StringProperty(),
    shape=props.PointerProperty(type=bpy.types.Mesh),  # the vertices in that pose
    pose=props.StringProperty(),  # JSON: the channels of the bones that were not at rest
    switches=props.StringProperty(),  # JSON: the bones' custom properties
    sources=props.StringProperty(),  # JSON: where the target was
    skin=props.StringProperty(),  # a digest of the weights, rest pose and modifiers
    helpers=props.StringProperty(),  # and one of what the target did to bones
)
# An output as it was last compiled, to find it again if it is renamed and to put it back to rest.
_Built = group(
    "driver_built",
    **_reference("root"),
    path=props.StringProperty(),
    index=props.IntProperty(),
    rest=props.FloatProperty(),
    signature=props.StringProperty(),
)
_Driver = group(
    "driver",
    name=_text("Name"),
    uid=props.StringProperty(),
    **declared.properties_of(DriverSettings, lambda _: _changed),
    **{f"{name}_angle": _as_angle(name) for name in ("radius", "median_min", "median_max")},
    eval_bone=_text("Bone", "The bone that the source bones are measured against"),
    median=props.PointerProperty(type=_Driven),
    **_list("source", _Name),
    **_list("listed_bone", _Name),
    **_list("target", _Target),
    parents=props.CollectionProperty(type=_Named),  # by uid
    sculpts=props.CollectionProperty(type=_Sculpt),
    driven_rests=props.StringProperty(),  # JSON, to make the bones again if the rig is regenerated
    built=props.CollectionProperty(type=_Built),
    built_version=props.IntProperty(),  # the format version when it was compiled; 0 for the first
    solo=props.StringProperty(),  # a target's name
    before_solo=props.StringProperty(),  # JSON: the channels that a solo of the whole pose set
    error=props.StringProperty(),  # why the last edit was not compiled
    warning=props.StringProperty(),
)
_Drivers = group(
    "drivers",
    version=props.IntProperty(options={"HIDDEN"}),
    **_list("driver", _Driver),
    bone_names=props.StringProperty(),  # JSON, to notice renaming
    bone_places=props.StringProperty(),  # JSON, to notice it when bones were added or removed too
    use_weight_bones=props.BoolProperty(options={"HIDDEN"}),
    solo_pose=props.BoolProperty(
        name="Solo Whole Pose",
        description="Solo also puts the source bones in the target's pose",
        default=True,
        **_VIEW,
    ),
    show_overlay=props.BoolProperty(
        name="Overlay",
        description="Draw the source's axis and the targets' cones",
        default=True,
        **_VIEW,
    ),
    axis_length=props.FloatProperty(
        name="Axis Length",
        description="As a multiple of the source bone's",
        default=1.0,
        min=0.01,
        soft_max=5,
        **_VIEW,
    ),
    cone_sides=props.IntProperty(
        name="Cone Sides",
        description="How finely a cone is drawn",
        default=24,
        min=3,
        max=128,
        **_VIEW,
    ),
)
CLASSES = (
    *(_Name, _Named, _Source, _Driven, _Point, _Output),
    *(_Target, _Sculpt, _Built, _Driver, _Drivers),
)


def attach() -> None:
    bpy.types.Object.posewright_drivers = props.PointerProperty(type=_Drivers)  # type: ignore[attr-defined]


def detach() -> None:
    del bpy.types.Object.posewright_drivers  # type: ignore[attr-defined]


def _transform(item: Any) -> Transform:
    return Transform(triple(item.location), triple(item.rotation), triple(item.scale))


def _put(item: Any, values: Transform) -> None:
    item.location, item.rotation, item.scale = values.location, values.rotation, values.scale


def bones_from_json(text: str) -> dict[str, Transform]:
    return file_format.read_bones(json.loads(text or "{}"), "A stored pose")


def bones_to_json(bones: Mapping[str, Transform]) -> str:
    return json.dumps(file_format.plain_bones(bones)) if bones else ""


def read_driver(item: Any, renamed: Mapping[str, str], parents: Sequence[Driver] = ()) -> Driver:
    """Read a stored driver with its bones `renamed`, leaving out rows that are not filled in."""

    def now(name: str) -> str:
        return renamed.get(name, name)

    def output(each: Any) -> Output:
        owner = each.mesh if each.is_shape_key else referent(each, "owner")
        return Output(
            owner, each.path, each.is_shape_key, each.index, each.value, each.rest, each.borrowed
        )

    targets = [
        Target(
            name=target.name,
            sources=list(map(_transform, target.sources)),
            outputs=[output(each) for each in target.outputs if each.path],
            bones={now(each.bone): _transform(each) for each in target.bones if each.bone},
            settings=declared.read(TargetSettings, target),
            curve=[(point.x, point.y) for point in target.points],
            controls={now(name): v for name, v in bones_from_json(target.controls).items()},
            factors=[each.name for each in target.factors],
            link=target.link,
            link_action=target.link_action,
        )
        for target in item.targets
    ]
    sources, listed = (
        [now(each.bone) for each in rows if each.bone] for rows in (item.sources, item.listed_bones)
    )
    settings = declared.read(DriverSettings, item)
    space, median = now(item.eval_bone), _transform(item.median)
    return Driver(item.name, sources, settings, space, median, listed, targets, parents)


def write_driver(item: Any, driver: Driver) -> None:
    with suppress_updates():
        item.name, item.eval_bone = driver.name, driver.eval_bone
        declared.write(driver.settings, item)
        _put(item.median, driver.median)
        for rows, names in ((item.sources, driver.sources), (item.listed_bones, driver.listed)):
            rows.clear()
            for name in names:
                rows.add().bone = name
        stored = {each.name: each.uid for each in item.id_data.posewright_drivers.drivers}
        item.parents.clear()
        for parent in driver.parents:
            item.parents.add().name = stored[parent.name]
        item.targets.clear()
        for target in driver.targets:
            _write_target(item.targets.add(), target)
    item.active_target = max(min(item.active_target, len(item.targets) - 1), 0)


def _write_target(item: Any, target: Target) -> None:
    item.name, item.controls = target.name, bones_to_json(target.controls)
    item.link, item.link_action = target.link, target.link_action
    declared.write(target.settings, item)
    for name in target.factors:
        item.factors.add().name = name
    for values in target.sources:
        _put(item.sources.add(), values)
    for name, values in target.bones.items():
        _put(row := item.bones.add(), values)
        row.bone = name
    for point in target.curve:
        row = item.points.add()
        row.x, row.y = point
    for output in target.outputs:
        row = item.outputs.add()
        refer(row, "mesh" if output.is_shape_key else "owner", output.owner)
        for name in ("is_shape_key", "path", "index", "value", "rest", "borrowed"):
            setattr(row, name, getattr(output, name))
