"""The Retarget button."""

from bpy.types import Context, Object

from ..services.stack.lifecycle import start_retarget
from .base import NeedsSource


class POSEWRIGHT_OT_retarget(NeedsSource):
    bl_idname = "posewright.retarget"
    bl_label = "Retarget"
    bl_description = "Put the source's motion on this character, with its feet planted"

    def run(self, context: Context, target: Object) -> None:
        report = start_retarget(target)
        self.report({"INFO"}, f"Retargeted frames {report.frame_start} to {report.frame_end}")
        self.warn(report)


CLASSES = (POSEWRIGHT_OT_retarget,)
