"""The Layers panel: the animator's keys on top of the result."""

from typing import Any

from bpy.types import Context, NlaTrack, UILayout

from ..services.layers.layout import Layout, layout_of
from .base import SidebarPanel, paragraph, polled_stack, shown_stack, switch


class POSEWRIGHT_PT_layers(SidebarPanel):
    bl_label = "Layers"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return (stack := shown_stack(context)) is not None and bool(stack.id_data.animation_data)

    def draw(self, context: Context) -> None:
        layout, stack = self.layout, polled_stack(context)
        layout.operator("posewright.layer_add", icon="ADD")
        if layers := layout_of(stack.id_data, stack.result):
            _layers(context, layout, layers)
            switch(layout, stack, "hold_contacts")
            if stack.layer_warning:
                paragraph(context, layout, stack.layer_warning, "ERROR")
        layout.operator("posewright.reduce_keys", icon="IPO_BEZIER")


def _layers(context: Context, layout: UILayout, layers: Layout) -> None:
    """Draw the layers from the top down, as the NLA editor does."""
    column = layout.column(align=True)
    if layers.keyed:
        box = column.box().column(align=True)
        _heading(box, layers.keyed, len(layers.tracks), keyed=True, muted=False)
        box.prop(layers.rig.animation_data, "action_influence", text="Weight", slider=True)
    for index, track in reversed(list(enumerate(layers.tracks))):
        _track(column.box().column(align=True), track, index)
    if not layers.keyed:
        paragraph(context, layout, "Pick the layer to key, or new keys start another.", "INFO")
    elif _auto_keying_misses(context):
        text = (
            "Auto Keying skips channels that have no key on this layer yet. Press I on them once."
        )
        paragraph(context, layout, text, "INFO")


def _auto_keying_misses(context: Context) -> bool:
    """Tell whether Auto Keying is on with Only Insert Available, which is Blender 5's default."""
    only_available = context.preferences.edit.use_keyframe_insert_available
    return context.scene.tool_settings.use_keyframe_insert_auto and only_available


def _track(layout: UILayout, track: NlaTrack, index: int) -> None:
    strip, single = track.strips[0], len(track.strips) == 1
    muted = track.mute or all(each.mute for each in track.strips)
    _heading(layout, strip.action if single and strip.action else track, index, False, muted)
    row = layout.row()
    row.active = not muted
    if single and strip.use_animated_influence:
        row.prop(strip, "influence", text="Weight", slider=True)
    else:
        row.operator("posewright.layer_weight").index = index


def _heading(layout: UILayout, named: Any, index: int, keyed: bool, muted: bool) -> None:
    row = layout.row(align=True)
    radio: Any = "RADIOBUT_ON" if keyed else "RADIOBUT_OFF"
    row.operator("posewright.layer_key", text="", icon=radio, emboss=False).index = index
    row.prop(named, "name", text="", emboss=False)
    eye: Any = "HIDE_ON" if muted else "HIDE_OFF"
    mute = row.operator("posewright.layer_mute", text="", icon=eye, emboss=False)
    mute.index, mute.mute = index, not muted
    row.operator("posewright.layer_remove", text="", icon="X", emboss=False).index = index


CLASSES = (POSEWRIGHT_PT_layers,)
