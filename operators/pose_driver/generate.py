"""The Generate Correctives dialog."""

from typing import Any, cast

import bpy
from bpy import props
from bpy.types import Context, Event, Object

from ... import api
from ...bridge.rig import skinning
from ...bridge.rig.bone_selection import selected_bones
from ...core.correctives.settings import GenerateSettings
from ...properties.declared import properties_of
from ...services.selection import character
from .base import DriverOperator


def _bones(rig: Object) -> list[str]:
    """Name the selected bones, which show only in Pose Mode."""
    return selected_bones(rig) if rig.mode == "POSE" else []


def _skinned(rig: Object) -> list[Object]:
    return [mesh for mesh in skinning.meshes_of(rig) if skinning.deforms(rig, mesh)]


class POSEWRIGHT_OT_generate_correctives(DriverOperator):
    bl_idname = "posewright.generate_correctives"
    bl_label = "Generate Correctives"
    bl_description = (
        "Make shape keys and pose drivers with which plain skinning looks like a better "
        "deformation, at the selected bones or else at all main joints"
    )
    bl_options = {"UNDO"}  # too slow for a redo panel
    needs = "rig"
    __annotations__ = {
        **properties_of(GenerateSettings, lambda _: lambda _self, _context: None),
        "other": props.StringProperty(name="Object", description="A copy of the mesh"),
        "action": props.StringProperty(
            name="Poses From",
            description="An action whose poses are fitted, besides each joint's range",
        ),
        "only_selected": props.BoolProperty(
            name="Only Selected Meshes", description="Leave the character's other meshes alone"
        ),
    }

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("Skin a mesh to the armature first")
        return bool(_skinned(cast(Object, character(context))))

    def invoke(self: Any, context: Context, event: Event) -> set[Any]:
        self.action = self.action if self.action in bpy.data.actions else ""
        return context.window_manager.invoke_props_dialog(self, confirm_text="Generate")

    def draw(self: Any, context: Context) -> None:
        layout, rig = self.layout, cast(Object, character(context))
        layout.use_property_split, layout.use_property_decorate = True, False
        count = len(_bones(rig))
        joints = f"{count} selected bone{'s' * (count > 1)}" if count else "all main joints"
        layout.label(text=f"For {joints}", icon="BONE_DATA")
        layout.prop(self, "reference")
        if self.reference == "OBJECT":
            layout.prop_search(self, "other", context.scene, "objects")
        layout.prop_search(self, "action", bpy.data, "actions")
        layout.prop(self, "shapes")
        if len(_skinned(rig)) > 1 and self.reference != "OBJECT":
            layout.prop(self, "only_selected")

    def edit(self: Any, context: Context, rig: Object, driver: Any, target: Any) -> None:
        reference, meshes = self.reference, None
        if reference == "OBJECT" and not (reference := bpy.data.objects.get(self.other)):
            raise api.PosewrightError("No reference object is chosen. Pick a copy of the mesh.")
        if self.action and self.action not in bpy.data.actions:
            raise api.PosewrightError(f"There is no action '{self.action}'. Pick another.")
        if self.only_selected and self.reference != "OBJECT" and len(_skinned(rig)) > 1:
            meshes = [mesh for mesh in _skinned(rig) if mesh in context.selected_objects]
            if not meshes:
                raise api.PosewrightError(f"No mesh of '{rig.name}' is selected. Select one.")
        report = api.generate_correctives(
            rig,
            _bones(rig) or None,
            shapes=self.shapes,
            reference=reference,
            action=bpy.data.actions.get(self.action),
            meshes=meshes,
        )
        self.report(
            {"WARNING" if report.warnings else "INFO"},
            " ".join([f"{report.summary}.", *report.warnings]),
        )


CLASSES = (POSEWRIGHT_OT_generate_correctives,)
