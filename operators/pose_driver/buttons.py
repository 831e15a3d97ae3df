"""The pose drivers' buttons."""

from typing import Any

import bpy
from bpy import props
from bpy.types import Context

from ... import api
from ...core.errors import counted
from ...core.pose_driver.model import unused
from ...core.pose_driver.settings import CORRECTIVE_SETTINGS
from ...services.pose_driver import files, links, pose_space, posing, store, targets, unbake, upkeep
from ...services.stack.edit import active_item
from ..base import JsonFile
from . import drivers_tab, rows
from .base import DriverOperator, verb_operator
from .sculpt import POSEWRIGHT_OT_target_sculpt

_IN_BETWEEN = {"AUTO": None, "YES": True, "NO": False}


def _report_target(operator: Any, driver: Any, name: str, had: list[str], said: list[str]) -> None:
    """Report `said`, the twist that a target has stored, and the warnings that `had` lacks."""
    if twists := drivers_tab.twists(store.item_of(driver), name):
        said = [*said, f"'{name}' stores a twist of {' and '.join(twists)}."]
    new = [each for each in driver.warnings if each not in had]
    if said or new:
        operator.report({"WARNING" if new else "INFO"}, " ".join([*new, *said]))


class POSEWRIGHT_OT_driver_add(DriverOperator):
    bl_idname = "posewright.driver_add"
    bl_label = "Add Pose Driver"
    bl_description = "Add a driver that reads the selected bones, with a target for their rest pose"
    needs = "rig"

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        if not (bones := drivers_tab.selected(rig)):
            raise api.PosewrightError("No bone is selected. Select the source bones in Pose Mode.")
        api.add_pose_driver(rig, bones, rest_target=True, **CORRECTIVE_SETTINGS)


class POSEWRIGHT_OT_driver_sources(DriverOperator):
    bl_idname = "posewright.driver_sources"
    bl_label = "Add Source Bones"
    bl_description = (
        "Read the selected bones too. They are at rest in each target until it is updated"
    )
    needs = "driver"

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        had = list(store.definition(driver).sources)
        if not (new := [bone for bone in drivers_tab.selected(rig) if bone not in had]):
            raise api.PosewrightError("No other bone is selected. Select one in Pose Mode.")
        targets.set_sources(driver, had + new)


class POSEWRIGHT_OT_target_add(DriverOperator):
    bl_idname = "posewright.target_add"
    bl_label = "Add Target"
    bl_description = (
        "Add a target at the current pose. Other selected bones are driven to where they are"
    )
    needs = "driver"

    in_between: props.EnumProperty(
        name="In-Between",
        description="Start the target with what the driver already does at its pose",
        items=[
            ("AUTO", "Automatic", "Yes, if the pose lies between other targets"),
            ("YES", "Yes", "The mesh and the driven bones stay as they are, ready to refine"),
            ("NO", "No", "The target starts empty, so other targets' fixes fade out at its pose"),
        ],
        options={"SKIP_SAVE"},
    )
    # The redo panel undoes first, which may make another driver the active one.
    driver_uid: props.StringProperty(options={"HIDDEN", "SKIP_SAVE"})

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        self.driver_uid = self.driver_uid or driver.uid
        driver = api.PoseDriver(rig, self.driver_uid)
        name, bones = unused("Target", driver.targets), drivers_tab.movable(driver)
        had = driver.warnings
        api.add_pose_target(driver, name, bones=bones, in_between=_IN_BETWEEN[self.in_between])
        store.make_active(driver, name)
        made = store.definition(driver).target(name)
        kept = made.outputs or made.bones.keys() - {*bones}
        said = [f"'{name}' is an in-between, so the look here is kept."] if kept else []
        _report_target(self, driver, name, had, said)


class POSEWRIGHT_OT_target_update(DriverOperator):
    bl_idname = "posewright.target_update"
    bl_label = "Update Target"
    bl_description = (
        "Move the target to the current pose, with its driven bones and any selected ones"
    )

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        had, before = driver.warnings, links.Link.of(store.definition(driver).target(target))
        api.update_pose_target(driver, target, bones=drivers_tab.movable(driver))
        links.end_edited(driver)
        after, said = links.Link.of(store.definition(driver).target(target)), []
        if before and after and after.ended and not before.ended:
            said = [f"'{target}' no longer follows pose '{after.name}', which is unchanged."]
        _report_target(self, driver, target, had, said)


class POSEWRIGHT_OT_target_go(DriverOperator):
    bl_idname = "posewright.target_go"
    bl_label = "Go to Pose"
    bl_description = (
        "Put the source bones in this target's pose. In Sculpt Mode, go on to sculpt this target"
    )
    reads_only = True

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        if context.mode == "SCULPT" and not store.is_linked(rig):
            POSEWRIGHT_OT_target_sculpt.edit(self, context, rig, driver, target)  # type: ignore[arg-type]
        else:
            api.go_to_pose_target(driver, target)
            if problem := posing.unreached(rig, store.definition(driver), target):
                self.report({"WARNING"}, problem)


class POSEWRIGHT_OT_targets_from_poses(DriverOperator):
    bl_idname = "posewright.targets_from_poses"
    bl_label = "Copy All from Pose Assets"
    bl_description = "Make a linked target of each pose in the Poses tab that has a source bone"
    needs = "driver"

    only_chosen: props.BoolProperty(name="Only the Chosen Pose", options={"SKIP_SAVE"})

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        skipped: list[str] = []
        count = len(links.add_linked(driver, drivers_tab.shown_poses(self.only_chosen), skipped))
        text = f"Made {counted(count, 'target')}"
        if skipped:
            text += f". Skipped, as a target is at that pose already: {', '.join(skipped)}"
        self.report({"WARNING" if skipped else "INFO"}, text)


class POSEWRIGHT_OT_target_corrective(DriverOperator):
    bl_idname = "posewright.target_corrective"
    bl_label = "New Corrective Shape Key"
    bl_description = "Add a shape key that this target drives, go to its pose, and start sculpting"

    sculpt: props.BoolProperty(name="Sculpt", description="Switch to Sculpt Mode", default=True)

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        chosen = context.object if context.object and context.object.type == "MESH" else None
        mesh, _ = api.add_corrective_shape_key(driver, target, chosen)
        if self.sculpt and mesh.visible_get():
            bpy.ops.object.mode_set(mode="OBJECT")
            mesh.select_set(True)
            context.view_layer.objects.active = mesh
            bpy.ops.object.mode_set(mode="SCULPT")


class POSEWRIGHT_OT_driver_row(DriverOperator):
    bl_idname = "posewright.driver_row"
    bl_label = "Edit List"
    bl_options = {"UNDO", "INTERNAL"}
    needs = "driver"

    kind: props.EnumProperty(
        items=[(k, k, "") for k in ("source", "listed_bone", "output", "bone", "point")]
    )
    remove: props.BoolProperty(options={"SKIP_SAVE"})

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        adds = {
            "output": "Drive a shape key",
            "point": "Add a point to the custom curve",
            "bone": "Drive the selected bones to where they are",
        }
        return (
            "Remove the selected row"
            if properties.remove
            else adds.get(properties.kind, "List the selected bones")
        )

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        _, item, row = drivers_tab.active(context)
        owner = item if self.kind in ("source", "listed_bone") else row
        if owner is None or (self.remove and active_item(owner, self.kind) is None):
            raise api.PosewrightError("Nothing in the list is selected. Select a row.")
        (rows.remove_row if self.remove else rows.add_row)(item, owner, self.kind)


class POSEWRIGHT_OT_target_drive_property(DriverOperator):
    bl_idname = "posewright.target_drive_property"
    bl_label = "Drive with Pose Target"
    bl_description = "Have the active pose target drive this property to its current value"
    bl_options = {"UNDO", "INTERNAL"}

    def edit(self, context: Any, rig: Any, driver: Any, target: Any) -> None:
        if not getattr(context, "property", None):
            raise api.PosewrightError("No property is under the mouse. Right-click one.")
        targets.drive_property(driver, target, *context.property)


class POSEWRIGHT_OT_drivers_check(DriverOperator):
    bl_idname = "posewright.drivers_check"
    bl_label = "Check and Rebuild"
    bl_description = (
        "Rebuild pose drivers that are broken, and bring linked targets to their pose assets"
    )
    needs = "driver"

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        found, left = upkeep.mend(rig)
        left += pose_space.drift_problems(rig)
        for problem in left:
            self.report({"WARNING"}, problem)
        if not left:
            self.report(
                {"INFO"}, f"Rebuilt. {' '.join(found)}" if found else "All pose drivers are sound"
            )


class POSEWRIGHT_OT_drivers_bake(DriverOperator):
    bl_idname = "posewright.drivers_bake"
    bl_label = "Bake to Keys"
    bl_description = (
        "Key what the pose drivers do over the scene's frames, and mute them, to edit that by "
        "hand. For a game, use the Export panel, which writes their results with no bake"
    )
    needs, swaps_action = "driver", True

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        api.bake_pose_drivers(rig)
        span = f"{context.scene.frame_start} to {context.scene.frame_end}"
        self.report({"INFO"}, f"Keyed frames {span}, and muted the pose drivers")


class POSEWRIGHT_OT_drivers_import(JsonFile, DriverOperator):
    bl_idname = "posewright.drivers_import"
    bl_label = "Import Pose Drivers"
    bl_description = (
        "Add the drivers in a JSON file of Posewright's or PoseDriverConnect's, in place of any of "
        "the same name"
    )
    needs, default_name = "rig", "pose_drivers.json"

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        had, warnings = [each.name for each in api.pose_drivers(rig)], list[str]()
        imported = api.import_pose_drivers(rig, bpy.path.abspath(self.filepath), warnings=warnings)
        for warning in warnings + files.replacement_warnings(had, imported):
            self.report({"WARNING"}, warning)


class POSEWRIGHT_OT_drivers_export(JsonFile, DriverOperator):
    bl_idname = "posewright.drivers_export"
    bl_label = "Export Pose Drivers"
    bl_description = "Write the rig's pose drivers to a JSON file"
    bl_options = {"REGISTER"}
    needs, default_name, reads_only = "driver", "pose_drivers.json", True

    check_existing: props.BoolProperty(default=True, options={"HIDDEN"})

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        api.export_pose_drivers(rig, bpy.path.ensure_ext(bpy.path.abspath(self.filepath), ".json"))


CLASSES = (
    POSEWRIGHT_OT_driver_add,
    POSEWRIGHT_OT_driver_sources,
    POSEWRIGHT_OT_target_add,
    POSEWRIGHT_OT_target_update,
    POSEWRIGHT_OT_target_go,
    POSEWRIGHT_OT_targets_from_poses,
    POSEWRIGHT_OT_target_corrective,
    POSEWRIGHT_OT_driver_row,
    POSEWRIGHT_OT_target_drive_property,
    POSEWRIGHT_OT_drivers_check,
    POSEWRIGHT_OT_drivers_bake,
    POSEWRIGHT_OT_drivers_import,
    POSEWRIGHT_OT_drivers_export,
    verb_operator(
        "driver_remove",
        "Remove Pose Driver",
        "Remove it and all that it compiled; shape keys stay",
        "driver",
        api.remove_pose_driver,
    ),
    verb_operator(
        "drivers_unbake",
        "Remove Bake",
        "Go back to the actions from before the bake, and unmute the pose drivers",
        "driver",
        lambda driver: unbake.remove_bake(driver.rig),
        swaps_action=True,
    ),
    verb_operator(
        "driver_auto_scale",
        "Auto Scale",
        "Set the radius and scales so that each target reaches its nearest neighbour",
        "driver",
        api.auto_scale_pose_targets,
    ),
    verb_operator(
        "target_remove",
        "Remove Target",
        "Remove the selected target",
        "target",
        api.remove_pose_target,
    ),
    verb_operator(
        "target_curve_clear",
        "Remove Custom Curve",
        "Use the target's function as it is",
        "target",
        lambda driver, target: api.edit_pose_target(driver, target, curve=None),
        bl_options={"UNDO", "INTERNAL"},
    ),
)
