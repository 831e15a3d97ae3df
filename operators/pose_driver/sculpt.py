"""The buttons for sculpting corrective shape keys, and for keeping them as they were approved."""

from typing import Any

import bpy
from bpy import props
from bpy.types import Context, Object, Operator

from ... import api
from ...core.errors import counted
from ...services.pose_driver import pose_space, posed_copy, sculpting, store
from ...services.pose_driver.fixes import Fix, active_fix
from ...services.selection import character
from ..base import can_undo
from . import held_pose
from .base import DriverOperator

_ASIDE = 1.1  # times its width, by which a posed copy stands beside the mesh


def fix_in_hand(context: Context) -> Fix | None:
    """Return the fix whose key is being sculpted or edited."""
    mesh, rig = context.view_layer.objects.active, character(context)
    editing = mesh and rig and mesh.type == "MESH" and mesh.mode in ("SCULPT", "EDIT")
    return active_fix(rig, mesh) if editing and rig and mesh and not store.is_linked(rig) else None


def _active_mesh(context: Context) -> Object | None:
    obj = context.view_layer.objects.active
    return obj if obj and obj.type == "MESH" else None


def _work_on(context: Context, obj: Object, mode: Any) -> None:
    """Select an object alone and enter a mode, if it is shown."""
    if not obj.visible_get():
        return
    if context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    for each in list(context.view_layer.objects.selected):
        each.select_set(False)
    obj.select_set(True)
    context.view_layer.objects.active = obj
    bpy.ops.object.mode_set(mode=mode)


def _tell(operator: Operator, done: str, warnings: list[str]) -> None:
    operator.report({"WARNING" if warnings else "INFO"}, " ".join([f"{done}.", *warnings]))


def _stop_sculpting() -> None:
    if bpy.context.mode == "SCULPT" and not bpy.app.background:
        # Blender can undo strokes only while their object is active, so undo must come back here.
        bpy.ops.ed.undo_push(message="Sculpted")
    bpy.ops.object.mode_set(mode="OBJECT")


def _finish(fix: Fix) -> None:
    """Leave the mode in which a fix was changed, and approve it."""
    _stop_sculpting()
    if fix.is_shown:
        pose_space.approve([fix])


class POSEWRIGHT_OT_target_sculpt(DriverOperator):
    bl_idname = "posewright.target_sculpt"
    bl_label = "Sculpt This Target"
    bl_description = (
        "Go to this target's pose and sculpt its shape key, which is made if it has none. "
        "With a mesh active, sculpt that mesh"
    )

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        mesh = sculpting.mesh_for(driver, target, _active_mesh(context))
        if not mesh.visible_get():
            raise api.PosewrightError(f"'{mesh.name}' is hidden. Show it first.")
        if before := fix_in_hand(context):
            _finish(before)
        fix, warnings = sculpting.begin(driver, target, mesh)
        _work_on(context, mesh, "SCULPT")
        _tell(self, f"Sculpting '{fix.key}'", warnings)


class POSEWRIGHT_OT_sculpt_done(Operator):
    bl_idname = "posewright.sculpt_done"
    bl_label = "Done"
    bl_description = (
        "Remember how this pose looks, so that it can be kept when weights change, and go back to "
        "posing"
    )
    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Press Sculpt This Target first")
        return fix_in_hand(context) is not None

    def execute(self, context: Context) -> set[Any]:
        fix = fix_in_hand(context)
        assert fix is not None  # poll has passed
        try:
            _finish(fix)
        except api.PosewrightError as error:
            self.report({"WARNING"}, f"'{fix.key}' was not approved. {error}")
        else:
            self.report({"INFO"}, f"Approved '{fix.key}'" if fix.is_shown else "Done")
        _work_on(context, fix.driver.rig, "POSE")
        held_pose.hold_pose(fix.driver.rig)
        return {"FINISHED"}


class POSEWRIGHT_OT_target_posed_copy(DriverOperator):
    bl_idname = "posewright.target_posed_copy"
    bl_label = "Make Posed Copy"
    bl_description = (
        "Add a plain copy of the mesh in this target's pose, to sculpt here or in another program"
    )

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        copy = api.make_posed_copy(driver, target, _active_mesh(context))
        context.view_layer.update()
        copy.location.x += _ASIDE * copy.dimensions.x
        _work_on(context, copy, "OBJECT")


class POSEWRIGHT_OT_target_from_copy(DriverOperator):
    bl_idname = "posewright.target_from_copy"
    bl_label = "Take Shape from Selected"
    bl_description = (
        "Set this target's shape key so that the mesh looks as the selected posed copy does. "
        "Select the copy, and then the character"
    )

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        mesh, selected = _active_mesh(context), context.view_layer.objects.selected
        copies = [each for each in selected if each.type == "MESH" and each != mesh]
        if len(copies) != 1:
            raise api.PosewrightError(
                "Select one sculpted copy, and then Shift-click the character."
            )
        report = api.set_corrective_from_copy(driver, target, copies[0], mesh)
        _tell(self, f"Set '{report.keys[0]}' from '{copies[0].name}'", report.warnings)


class POSEWRIGHT_OT_posed_copy_apply(Operator):
    bl_idname = "posewright.posed_copy_apply"
    bl_label = "Use This Sculpt"
    bl_description = "Set the shape key of the target that this posed copy was made for"
    bl_options = {"REGISTER", "UNDO"}

    keep: props.BoolProperty(name="Keep Copy", description="Do not delete the copy afterwards")

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set(
            "Select a posed copy whose target is still there, or use Take Shape from Selected"
        )
        copy = _active_mesh(context)
        return bool(copy and posed_copy.made_for(copy)) and can_undo(cls, context)

    def execute(self, context: Context) -> set[Any]:
        copy: Any = _active_mesh(context)
        found = posed_copy.made_for(copy)
        assert found is not None  # poll has passed
        driver, target = found
        _stop_sculpting()
        try:
            report = api.set_corrective_from_copy(driver, target, copy)
        except api.PosewrightError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        if not (self.keep or report.warnings):
            bpy.data.batch_remove([copy, *([copy.data] if copy.data.users == 1 else [])])
        store.make_active(driver, target)
        api.go_to_pose_target(driver, target)
        _work_on(context, driver.rig, "POSE")
        held_pose.hold_pose(driver.rig)
        _tell(self, f"Set '{report.keys[0]}'", report.warnings)
        return {"FINISHED"}


class POSEWRIGHT_OT_correctives_solve(DriverOperator):
    bl_idname = "posewright.correctives_solve"
    bl_label = "Solve Keys Again"
    bl_description = (
        "Change the corrective shape keys so that every approved pose looks as it did before "
        "weights or helper bones changed"
    )
    needs = "driver"

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        report = api.solve_correctives(rig)
        done = f"Solved {counted(len(report.keys), 'key')}" if report.keys else "No pose had moved"
        _tell(self, done, report.warnings)


class POSEWRIGHT_OT_correctives_approve(DriverOperator):
    bl_idname = "posewright.correctives_approve"
    bl_label = "Approve All"
    bl_description = "Remember how every corrective looks now, in place of how it was approved"
    needs = "driver"

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        _tell(self, f"Approved {counted(len(api.approve_correctives(rig)), 'key')}", [])


class POSEWRIGHT_OT_correctives_carry(DriverOperator):
    bl_idname = "posewright.correctives_carry"
    bl_label = "Carry to Selected Clothing"
    bl_description = (
        "Give the selected meshes shape keys that follow the body's correctives, in place of any "
        "that they have for the same targets"
    )
    needs = "driver"

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        if not (meshes := [o for o in context.view_layer.objects.selected if o.type == "MESH"]):
            raise api.PosewrightError("No mesh is selected. Select the clothing in Object Mode.")
        report = api.carry_correctives(rig, meshes)
        _tell(self, f"Carried over {counted(len(report.keys), 'key')}", report.warnings)


CLASSES = (
    POSEWRIGHT_OT_target_sculpt,
    POSEWRIGHT_OT_sculpt_done,
    POSEWRIGHT_OT_target_posed_copy,
    POSEWRIGHT_OT_target_from_copy,
    POSEWRIGHT_OT_posed_copy_apply,
    POSEWRIGHT_OT_correctives_solve,
    POSEWRIGHT_OT_correctives_approve,
    POSEWRIGHT_OT_correctives_carry,
)
