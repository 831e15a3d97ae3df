"""What the pose operators share."""

from typing import Any

from bpy import props
from bpy.types import Context, Operator

from ...api import PoseAsset, PoseReport, PosewrightError
from ...services.poses.rigs import require_posable
from ...services.selection import character, require_undo
from . import poses_tab

_FRESH = {"HIDDEN", "SKIP_SAVE"}


class RigOperator(Operator):
    """An operator on the active character. Subclasses give `run`."""

    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        try:
            require_undo(context)
            if (rig := character(context)) is None:
                raise PosewrightError("Select an armature")
            require_posable(rig)
        except PosewrightError as error:
            cls.poll_message_set(str(error).rstrip("."))
            return False
        return True

    def run(self, context: Context, rig: Any) -> None:
        raise NotImplementedError

    def execute(self, context: Context) -> set[Any]:
        try:
            self.run(context, character(context))
        except PosewrightError as error:
            return self.refuse(error)
        return {"FINISHED"}

    def refuse(self, error: PosewrightError) -> set[Any]:
        self.report({"ERROR"}, str(error))
        return {"CANCELLED"}

    def tell(self, report: PoseReport) -> None:
        """Report to the user what a pose skipped."""
        if report.warnings:
            self.report({"WARNING"}, " ".join(report.warnings))
        elif report.unselected:
            count = len(report.unselected)
            self.report(
                {"INFO"}, f"Posed {len(report.bones)} bones, and skipped {count} unselected"
            )


class PoseOperator(RigOperator):
    """Acts on the pose that is named, or else the Asset Browser's, shelf's or sidebar's."""

    pose: props.StringProperty(name="Pose", options=_FRESH)
    file: props.StringProperty(name="File", description="Empty for the open file", options=_FRESH)

    def asset(self, context: Context) -> PoseAsset:
        """Return the pose, and note it in the properties so that the redo panel finds it again."""
        shown: Any = getattr(context, "asset", None)
        if self.pose:
            pass
        elif shown is not None:
            if shown.id_type != "ACTION":
                raise PosewrightError(f"'{shown.name}' is not a pose. Pick an action asset.")
            self.pose, self.file = shown.name, "" if shown.local_id else shown.full_library_path
        elif active := poses_tab.active_pose():
            self.pose, self.file = active.name, str(active.file or "")
        else:
            raise PosewrightError("No pose is chosen. Click one first.")
        return poses_tab.asset_at(self.file, self.pose)
