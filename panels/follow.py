"""The Follow panel."""

from bpy.types import Context, UILayout

from .. import api
from ..core.errors import PosewrightError
from ..operators.follow import selected_characters
from ..properties.follow import follow_of, is_following, plants_feet
from ..properties.stack_types import Stack
from .base import SidebarPanel, paragraph, polled_stack, shown_stack, switch

_MAX_ROWS = 100


class POSEWRIGHT_PT_follow(SidebarPanel):
    bl_label = "Follow"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return (stack := shown_stack(context)) is not None and is_following(stack.id_data)

    def draw(self, context: Context) -> None:
        layout, target = self.layout, polled_stack(context).id_data
        try:
            stored, status = follow_of(target), api.follow_status(target)
        except PosewrightError as error:
            paragraph(context, layout, str(error), "ERROR")
            return
        assert status is not None  # poll has passed
        if status.error:
            box = layout.box()
            box.alert = True
            paragraph(context, box, status.error, "ERROR")
        else:
            _row(layout.box(), "Now", status)
        layout.use_property_split = True
        switch(layout, stored, "by_distance")
        for name in ("lod_distance", "lod_band") if stored.by_distance else ("level",):
            layout.prop(stored, name)
        if stored.by_distance and context.scene.camera is None:
            paragraph(context, layout, "With no camera, it has full detail.", "INFO")
        elif stored.by_distance and status.lod:
            paragraph(context, layout, "This far from the camera, it has less detail.", "INFO")
        switch(layout, stored, "plant_feet")
        if plants_feet(target):
            _planting(layout.column(), polled_stack(context))
        if sum(map(is_following, selected_characters(context))) > 1:
            paragraph(context, layout, "Alt+click a setting to change all selected.", "INFO")
        if not context.scene.render.use_lock_interface:
            paragraph(context, layout, "Tick this before you render:", "ERROR")
            switch(layout, context.scene.render, "use_lock_interface")
        paragraph(context, layout, "Bake before you render without Posewright.", "INFO")
        row = layout.row(align=True)
        row.operator("posewright.follow_bake", icon="ACTION")
        row.operator("posewright.follow_stop", icon="X")


class POSEWRIGHT_PT_followers(SidebarPanel):
    bl_label = "All Followers"
    bl_parent_id = "POSEWRIGHT_PT_follow"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        rigs = sorted(filter(is_following, context.scene.objects), key=lambda each: each.name)
        found = {rig.name: status for rig in rigs if (status := api.follow_status(rig))}
        total = sum(each.seconds or 0.0 for each in found.values())
        self.layout.label(text=f"{len(found)} in {1000 * total:.1f} ms a frame")
        column = self.layout.column(align=True)
        for name in list(found)[:_MAX_ROWS]:
            _row(column, name, found[name])
        if len(found) > _MAX_ROWS:
            column.label(text=f"and {len(found) - _MAX_ROWS} more")


def _planting(layout: UILayout, stack: Stack) -> None:
    layout.use_property_decorate = False  # a follower does not play keys on these
    ground = f"ground_{stack.ground_type.lower()}"
    layout.label(text="Ground")
    row = layout.row(align=True)
    row.use_property_split = False
    row.prop(stack, "ground_type", text="", icon_only=True)
    row.prop(stack, ground, text="")
    for name in ("foot_lock", "release", "pelvis_drop"):
        layout.prop(stack.feet, name)
    if getattr(stack, ground):
        layout.prop(stack.feet, "ankle_limit")
        layout.prop(stack.slope, "step_height")


def _row(layout: UILayout, name: str, status: api.FollowStatus) -> None:
    split = layout.split(factor=0.36)
    split.alert = bool(status.error)
    split.label(text=name, translate=False)
    if status.lod is None or status.seconds is None:
        split.label(text="Not playing")
    else:
        split.label(text=f"LOD {round(status.lod, 1):g}, {1000 * status.seconds:.2f} ms")


CLASSES = (POSEWRIGHT_PT_follow, POSEWRIGHT_PT_followers)
