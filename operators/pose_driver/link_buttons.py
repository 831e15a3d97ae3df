"""The buttons that link a target to a pose asset."""

from typing import Any

from bpy import props
from bpy.types import Context, Event

from ... import api
from ...bridge.poses import library
from ...properties.poses import LOCAL
from ..poses import gallery
from .base import DriverOperator, verb_operator

_offered: list[api.PoseAsset] = []
_choices: list[tuple[str, str, str]] = []  # Blender needs these strings kept


def _offer_poses() -> None:
    """List the poses of the open file and of every library, leaving out snippets."""
    found: dict[api.PoseAsset, str] = {}
    for name in (LOCAL, *library.known_libraries()):
        shown = gallery.gallery_of(name)
        while shown.read_more(1.0):
            pass
        for pose in (each for each in shown.poses if each.frames == 1):
            found.setdefault(pose, f"{pose.name} ({name})" if pose.file else pose.name)
    _offered[:] = found
    _choices[:] = [(str(number), label, "") for number, label in enumerate(found.values())]


class POSEWRIGHT_OT_target_link(DriverOperator):
    bl_idname = "posewright.target_link"
    bl_label = "Link to Pose Asset"
    bl_description = "Put this target at a pose asset, and have it follow the asset's edits"
    bl_options = {"UNDO", "INTERNAL"}
    bl_property = "choice"

    choice: props.EnumProperty(name="Pose", items=lambda _self, _context: _choices)

    def invoke(self, context: Context, event: Event) -> set[Any]:
        _offer_poses()
        if not _offered:
            return self.refuse(
                api.PosewrightError("There is no pose. Create one in the Poses tab.")
            )
        context.window_manager.invoke_search_popup(self)
        return {"INTERFACE"}

    def edit(self, context: Context, rig: Any, driver: Any, target: Any) -> None:
        if not self.choice:
            raise api.PosewrightError("No pose is chosen. Pick one in Target Settings.")
        api.link_pose_target(driver, target, _offered[int(self.choice)])


CLASSES = (
    POSEWRIGHT_OT_target_link,
    verb_operator(
        "target_unlink",
        "Clear Link",
        "Stop following the pose asset. The target stays as it is",
        "target",
        lambda driver, target: api.link_pose_target(driver, target, None),
        bl_options={"UNDO", "INTERNAL"},
    ),
)
