"""Tag, describe and move poses, and mark favourites, for one pose or for several."""

from typing import Any

from bpy import props
from bpy.types import Context, Event, Object

from ... import api
from ...services.poses import storage
from . import gallery, poses_tab
from .base import SeveralPosesOperator


def split_tags(text: str) -> list[str]:
    return [tag.strip() for tag in text.split(",") if tag.strip()]


def or_new(catalogs: list[str], typed: str) -> list[Any]:
    """List what a catalog field offers, which would else say that a new path is not found."""
    return [*catalogs, *([(typed, "New catalog")] if typed and typed not in catalogs else [])]


def _shared_tags(poses: list[api.PoseAsset]) -> list[str]:
    """List the tags that every pose has, and that a field of words and commas can show."""
    own = (tag for tag in poses[0].tags if "," not in tag and tag != storage.FAVOURITE)
    return [tag for tag in own if all(tag in pose.tags for pose in poses)]


class _Editing(SeveralPosesOperator):
    """An operator that asks for one field of the poses."""

    def ask(self, context: Context, event: Event, poses: list[api.PoseAsset]) -> set[Any]:
        self.start_from(poses)
        title = f"{self.bl_label} {self.named(poses)}"
        return set(
            context.window_manager.invoke_props_dialog(
                self, width=340, title=title, confirm_text=self.bl_label, translate=False
            )
        )

    def start_from(self, poses: list[api.PoseAsset]) -> None:
        raise NotImplementedError


class POSEWRIGHT_OT_pose_tag(_Editing):
    bl_idname = "posewright.pose_tag"
    bl_label = "Tag"
    bl_description = "Change the words that the search finds the pose by"
    bl_property = "tags"

    tags: props.StringProperty(
        name="Tags",
        description="Words with commas between them. For several poses, the tags that all share",
        options={"SKIP_SAVE"},
    )

    def start_from(self, poses: list[api.PoseAsset]) -> None:
        self.tags = ", ".join(_shared_tags(poses))

    def run(self, context: Context, rig: Object) -> None:
        poses, tags = self.assets(context), split_tags(self.tags)
        gone = [tag for tag in _shared_tags(poses) if tag not in tags]
        api.edit_poses(poses, add_tags=tags, remove_tags=gone)
        self.report({"INFO"}, f"Tagged {self.named(poses)}")


class POSEWRIGHT_OT_pose_describe(_Editing):
    bl_idname = "posewright.pose_describe"
    bl_label = "Describe"
    bl_description = "Write a note, which the pose's tooltip shows and the search finds"
    bl_property = "text"

    text: props.StringProperty(name="Description", options={"SKIP_SAVE"})

    def start_from(self, poses: list[api.PoseAsset]) -> None:
        same = all(pose.description == poses[0].description for pose in poses)
        self.text = poses[0].description if same else ""

    def run(self, context: Context, rig: Object) -> None:
        poses = self.assets(context)
        if not self.text and len({pose.description for pose in poses}) > 1:
            raise api.PosewrightError(
                "These poses have different descriptions, which an empty one would wipe. Type one."
            )
        api.edit_poses(poses, description=self.text)
        self.report({"INFO"}, f"Described {self.named(poses)}")


class POSEWRIGHT_OT_pose_move(_Editing):
    bl_idname = "posewright.pose_move"
    bl_label = "Move"
    bl_description = "Put the pose in another catalog of its library"

    catalog: props.StringProperty(
        name="Catalog",
        description="A path such as Hands/Left, which is made if it is new. Empty for no catalog",
        search=lambda self, _context, text: or_new(gallery.catalogs_near(self.file), text),
        options={"SKIP_SAVE"},
    )

    def start_from(self, poses: list[api.PoseAsset]) -> None:
        self.catalog = poses[0].catalog

    def draw(self, context: Any) -> None:
        self.layout.activate_init = True  # as `bl_property` does not for a field that searches
        self.layout.prop(self, "catalog", text="", icon="OUTLINER", placeholder="Hands/Left")

    def run(self, context: Context, rig: Object) -> None:
        moved = api.edit_poses(self.assets(context), catalog=self.catalog)
        place = f"to '{moved[0].catalog}'" if moved[0].catalog else "out of any catalog"
        self.report({"INFO"}, f"Moved {self.named(moved)} {place}")


class POSEWRIGHT_OT_pose_favourite(SeveralPosesOperator):
    bl_idname = "posewright.pose_favourite"
    bl_label = "Favourite"
    bl_description = "Mark the pose with a star, or take its star away"

    def run(self, context: Context, rig: Object) -> None:
        poses = self.assets(context)
        api.edit_poses(poses, favourite=not all(pose.favourite for pose in poses))


class POSEWRIGHT_OT_pose_delete(SeveralPosesOperator):
    bl_idname = "posewright.pose_delete"
    bl_label = "Delete Pose"
    bl_description = "Delete the pose. In a library, its file stays as a .blend1"

    def ask(self, context: Context, event: Event, poses: list[api.PoseAsset]) -> set[Any]:
        title = f"Delete {self.named(poses)}?"
        return set(
            context.window_manager.invoke_confirm(
                self, event, title=title, confirm_text="Delete", translate=False
            )
        )

    def run(self, context: Context, rig: Object) -> None:
        poses = self.assets(context)
        if len(poses) > 1:
            storage.check_changeable(poses)
        for pose in poses:
            api.delete_pose(pose)
        poses_tab.choose(None)
        self.report({"INFO"}, f"Deleted {self.named(poses)}")


CLASSES = (
    POSEWRIGHT_OT_pose_tag,
    POSEWRIGHT_OT_pose_describe,
    POSEWRIGHT_OT_pose_move,
    POSEWRIGHT_OT_pose_favourite,
    POSEWRIGHT_OT_pose_delete,
)
