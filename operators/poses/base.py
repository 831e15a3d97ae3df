"""What the pose operators share."""

from typing import Any

from bpy import props
from bpy.types import Context, Event, Operator

from ...api import PoseAsset, PoseReport, PosewrightError
from ...services.poses import storage
from ...services.poses.rigs import require_posable
from ...services.selection import character, require_undo
from . import poses_tab

_FRESH = {"HIDDEN", "SKIP_SAVE"}


class RigOperator(Operator):
    """An operator on the active character. Subclasses give `run`."""

    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return cls.allowed(context)

    @classmethod
    def allowed(cls, context: Context) -> bool:
        """Tell whether there is a rig to pose, and if not give the reason to the tooltip."""
        if why := cls.hindrance(context):
            cls.poll_message_set(why)
        return not why

    @staticmethod
    def hindrance(context: Context) -> str:
        """Say why no rig can be posed now, or return ""."""
        try:
            require_undo(context)
            if (rig := character(context)) is None:
                raise PosewrightError("Select an armature")
            require_posable(rig)
        except PosewrightError as error:
            return str(error).rstrip(".")
        return ""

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
        if said := " ".join([*report.warnings, *report.notes]):
            self.report({"WARNING"} if report.warnings else {"INFO"}, said)
        elif report.unselected:
            posed, total = len(report.bones), len(report.bones) + len(report.unselected)
            self.report({"INFO"}, f"Posed {posed} of {total} bones, as the rest are not selected")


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


class StoredPoseOperator(PoseOperator):
    """Changes a stored pose. It needs no rig, and may ask first."""

    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return True

    def invoke(self, context: Context, event: Event) -> set[Any]:
        try:
            self._poses = self.assets(context)  # a dialog's context no longer has them
        except PosewrightError as error:
            return self.refuse(error)
        return self.ask(context, event, self._poses)

    def ask(self, context: Context, event: Event, poses: list[PoseAsset]) -> set[Any]:
        return self.execute(context)

    def assets(self, context: Any) -> list[PoseAsset]:
        """Return the poses, with their tags and catalogs as they are now."""
        known = getattr(self, "_poses", None)
        return known or list(map(storage.current, self.selected(context) or [self.asset(context)]))

    def selected(self, context: Any) -> list[PoseAsset]:
        return []

    @staticmethod
    def named(poses: list[PoseAsset]) -> str:
        return f"'{poses[0].name}'" if len(poses) == 1 else f"{len(poses)} poses"


class SeveralPosesOperator(StoredPoseOperator):
    """Changes a stored pose, or all that are selected."""

    several: props.BoolProperty(
        description="Take the poses that are selected in the Asset Browser or the Poses tab",
        options=_FRESH,
    )

    def selected(self, context: Any) -> list[PoseAsset]:
        poses = []
        if self.several and (shown := getattr(context, "selected_assets", None)):
            poses = [
                poses_tab.asset_at("" if each.local_id else each.full_library_path, each.name)
                for each in shown
                if each.id_type == "ACTION"
            ]
        elif self.several and context.area and context.area.type == "VIEW_3D":
            poses = poses_tab.selected_poses()
        if poses:
            self.pose, self.file = poses[0].name, str(poses[0].file or "")
        return poses
