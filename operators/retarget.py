"""The Retarget button."""

from bpy.types import Context, Object

from ..core.errors import PosewrightError
from ..properties.stack import stack_of
from ..services.stack.lifecycle import start_retarget
from .base import NeedsSource


class POSEWRIGHT_OT_retarget(NeedsSource):
    bl_idname = "posewright.retarget"
    bl_label = "Retarget"
    bl_description = "Put the source's motion on this character, with its feet planted"

    def run(self, context: Context, target: Object) -> None:
        try:
            report = start_retarget(target)
        except PosewrightError as error:
            stack_of(target).error = str(error)  # so that the panel goes on showing it
            raise
        self.report({"INFO"}, f"Retargeted frames {report.frame_start} to {report.frame_end}")
        self.warn(report)


CLASSES = (POSEWRIGHT_OT_retarget,)
