"""Sub-panels for the bone map: chains, the reference pose and offsets."""

from typing import Any

from bpy.types import Context, UILayout

from ..properties.matching_store import plays_many_clips
from ..properties.stack_json import read_report
from ..properties.stack_types import ChainItem, OffsetItem, Stack
from ..properties.updates import error_cause
from ..services.stack.chain_edit import SIDES, chain_faults, ends_of, rig_of
from ..services.stack.edit import active_item
from . import chain_overlay
from .base import (
    ItemList,
    StackPanel,
    error_box,
    item_list,
    paragraph,
    polled_stack,
    switch,
)

# A report's words for a rest pose, where they are not an animator's.
_REST_POSES = {
    "nonsense": "is not a standing pose",
    "mid-motion": "is a pose from the middle of a motion",
    "arms down": "stands with its arms down",
    "tipped arms down": "has its arms down, and is not upright",
    "T-pose": "is a T-pose",
    "A-pose": "is an A-pose",
    "tipped T-pose": "is a T-pose that is not upright",
    "tipped A-pose": "is an A-pose that is not upright",
}


def bones_text(chain: ChainItem, side: str) -> str:
    """Name one side's first and last bone, without a prefix such as "mixamorig:" or "DEF-"."""
    first, last = (name.rpartition(":")[2].removeprefix("DEF-") for name in ends_of(chain, side))
    return (first if first == last else f"{first} … {last}") if first else "No bone"


class POSEWRIGHT_UL_chains(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: ChainItem) -> None:
        stack = polled_stack(context)
        faults, index = chain_faults(stack, item), list(stack.chains).index(item)
        column = layout.column(align=True)
        column.active, column.alert = item.weight > 0, False
        column.prop(item, "name", text="", emboss=False, icon="ERROR" if faults else "NONE")
        icons: Any = ("ACTION", "OUTLINER_OB_ARMATURE")
        for side, icon in zip(SIDES, icons, strict=True):
            row = column.row()
            row.scale_y, row.alignment = 0.75, "LEFT"
            row.alert = any(field.startswith(side) for field in faults)
            # A list selects a row only when its first line is clicked, so these are buttons.
            text = bones_text(item, side)
            row.operator(
                "posewright.chain_select", text=text, icon=icon, emboss=False, translate=False
            ).index = index


class POSEWRIGHT_UL_offsets(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: OffsetItem) -> None:
        known = item.bone in item.id_data.data.bones
        layout.label(
            text=item.bone or "No bone", icon="BONE_DATA" if known else "ERROR", translate=False
        )


class POSEWRIGHT_PT_chains(StackPanel):
    bl_label = "Chains"

    def draw_header_preset(self, context: Context) -> None:
        stack = polled_stack(context)
        if any(chain_faults(stack, chain) for chain in stack.chains):
            self.layout.alert = True
            self.layout.label(text="", icon="ERROR")

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        chain_overlay.note_panel(context, is_open=True)
        if stack.chains:
            layout.template_list(
                "POSEWRIGHT_UL_chains",
                "",
                stack,
                "chains",
                stack,
                "active_chain",
                rows=4,
                maxrows=4,
            )
        else:
            text = "Chains pair the source's bones with the character's. Retargeting finds them."
            paragraph(context, layout, text)
        buttons = layout.row(align=True)
        buttons.operator("posewright.chain_add", text="", icon="ADD")
        buttons.operator("posewright.chain_remove", text="", icon="REMOVE")
        buttons.separator()
        buttons.operator("posewright.chain_mirror", text="Mirror")
        buttons.separator()
        buttons.operator("posewright.chains_find", text="", icon="FILE_REFRESH")
        buttons.operator("posewright.map_load", text="", icon="FILEBROWSER")
        buttons.operator("posewright.map_save", text="", icon="FILE_TICK")
        layout.operator("posewright.chains_same_names")
        if (chain := active_item(stack, "chain")) is None:
            return
        faults = chain_faults(stack, chain)
        if "name" in faults:
            error_box(context, layout, faults["name"])
        for side in SIDES:
            _bone_fields(context, self.layout, chain, side, faults)
        for name in ("rotation", "translation", "weight"):
            layout.prop(chain, name)
        if chain.name.startswith(("arm.", "leg")):
            layout.prop(chain, "ik")
        layout.prop(chain, "lod")
        switch(layout, stack, "show_chain")


def _bone_fields(
    context: Context, layout: UILayout, chain: ChainItem, side: str, faults: dict[str, str]
) -> None:
    """Draw one side's first and last bone, with whatever is wrong with them."""
    stack, fields = polled_stack(context), (f"{side}_first", f"{side}_last")
    rig, column = rig_of(stack, side), layout.column(align=True)
    column.use_property_split = False
    heading = column.row()
    heading.label(text="Source" if side == "source" else "Character")
    if rig:
        fill = heading.operator("posewright.chain_from_selection", text="Use Selected")
        fill.side = side.upper()
    caused = {f: stack.error for f in fields if error_cause(stack) == chain.path_from_id(f)}
    wrong = caused | {field: faults[field] for field in fields if field in faults}
    for field, label in zip(fields, ("First", "Last"), strict=True):
        split = column.split(factor=0.2, align=True)
        split.alert = field in wrong
        split.label(text=label)
        if rig is None:
            split.prop(chain, field, text="")
        else:
            split.prop_search(chain, field, rig.data, "bones", text="")
    for message in dict.fromkeys(wrong.values()):
        error_box(context, layout, message)


class POSEWRIGHT_PT_unmapped(StackPanel):
    bl_label = "Bones in No Chain"
    bl_parent_id = "POSEWRIGHT_PT_chains"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        report = read_report(stack)
        if not (stack.retargets and report):
            paragraph(context, layout, "They are listed here after a retarget.")
            return
        unmapped = {"Source": report["unmapped_source"], "Character": report["unmapped_target"]}
        for label, bones in unmapped.items():
            paragraph(context, layout, f"{label}: {', '.join(bones) or 'none'}")


def rest_pose_text(whose: str, kind: str | None) -> str:
    """Put a report's name for a rest pose into a sentence."""
    return f"The {whose}'s rest pose {_REST_POSES.get(kind or '', f'is {kind}')}."


class POSEWRIGHT_PT_reference(StackPanel):
    bl_label = "Reference Pose"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        layout.prop(stack.retarget, "reference")
        if stack.retarget.reference == "FRAME":
            row = layout.row(align=True)
            row.prop(stack.retarget, "reference_frame")
            if not plays_many_clips(stack):
                row.operator("posewright.reference_frame_pick", text="", icon="TIME")
        switch(layout, stack.retarget, "skip_t_pose")
        if stack.retargets and (report := read_report(stack)) and report["source_rest_pose"]:
            source = rest_pose_text("source", report["source_rest_pose"])
            unusable = report["source_rest_pose"] in ("nonsense", "mid-motion")
            if unusable and stack.retarget.reference == "AUTO":
                source = f"{source[:-1]}, so its motion is used to line it up."
            paragraph(context, layout, source)
            paragraph(context, layout, rest_pose_text("character", report["target_rest_pose"]))
        layout.label(text="Bone Offsets")
        buttons = item_list(layout, stack, "offset", rows=2)
        buttons.operator("posewright.offset_add", text="", icon="ADD")
        buttons.operator("posewright.offset_remove", text="", icon="REMOVE")
        layout.operator("posewright.offset_from_pose", icon="POSE_HLT")
        if offset := active_item(stack, "offset"):
            layout.prop_search(offset, "bone", stack.id_data.data, "bones", text="")
            layout.prop(offset, "rotation")
