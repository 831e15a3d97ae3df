"""Export pose drivers for Epic's PoseDriverConnect."""

from typing import Any

import bpy
from bpy import props
from bpy.types import Context

from ... import api
from ..base import JsonFile
from .base import DriverOperator


class POSEWRIGHT_OT_drivers_export_connect(JsonFile, DriverOperator):
    bl_idname = "posewright.drivers_export_connect"
    bl_label = "Export for PoseDriverConnect"
    bl_description = "Write the rig's pose drivers as JSON for Epic's tools in Maya and Unreal"
    bl_options = {"REGISTER"}
    needs, default_name, reads_only = "driver", "solvers.json", True

    check_existing: props.BoolProperty(default=True, options={"HIDDEN"})

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        file, warnings = bpy.path.ensure_ext(bpy.path.abspath(self.filepath), ".json"), list[str]()
        api.export_pose_drivers(rig, file, format="POSE_DRIVER_CONNECT", warnings=warnings)
        for warning in warnings:
            self.report({"WARNING"}, warning)


CLASSES = (POSEWRIGHT_OT_drivers_export_connect,)
