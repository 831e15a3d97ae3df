"""Sub-panels for the bone map: chains, the reference pose and offsets."""

from bpy.types import Context, UILayout

from ..properties.stack_json import read_report
from ..properties.stack_types import ChainItem, OffsetItem, Stack
from ..services.stack.edit import active_item
from .base import ItemList, StackPanel, item_list, paragraph, switch


class POSEWRIGHT_UL_chains(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: ChainItem) -> None:
        complete = item.source_first and item.target_first
        row = layout.row()
        row.active = item.weight > 0
        row.prop(item, "name", text="", emboss=False, icon="BONE_DATA" if complete else "ERROR")


class POSEWRIGHT_UL_offsets(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: OffsetItem) -> None:
        layout.label(text=item.bone or "No bone", icon="BONE_DATA", translate=False)


class POSEWRIGHT_PT_chains(StackPanel):
    bl_label = "Chains"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        buttons = item_list(layout, stack, "chain", rows=5)
        buttons.operator("posewright.chain_add", text="", icon="ADD")
        buttons.operator("posewright.chain_remove", text="", icon="REMOVE")
        buttons.separator()
        buttons.operator("posewright.chains_find", text="", icon="FILE_REFRESH")
        buttons.separator()
        buttons.operator("posewright.map_load", text="", icon="FILEBROWSER")
        buttons.operator("posewright.map_save", text="", icon="FILE_TICK")
        if (chain := active_item(stack, "chain")) is None:
            return
        for side, label, rig in (
            ("source", "Source", stack.source),
            ("target", "Character", stack.id_data),
        ):
            column = layout.column(align=True)
            column.label(text=f"{label}: first and last bone")
            for name in (f"{side}_first", f"{side}_last"):
                if rig is None:
                    column.prop(chain, name, text="")
                else:
                    column.prop_search(chain, name, rig.data, "bones", text="")
        for name in ("rotation", "translation", "weight"):
            layout.prop(chain, name)
        if chain.name.startswith(("arm.", "leg")):
            layout.prop(chain, "ik")
        layout.prop(chain, "lod")


class POSEWRIGHT_PT_unmapped(StackPanel):
    bl_label = "Unmapped Bones"
    bl_parent_id = "POSEWRIGHT_PT_chains"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        report = read_report(stack)
        if not (stack.retargets and report):
            layout.label(text="Retarget to see them")
            return
        unmapped = {"Source": report["unmapped_source"], "Character": report["unmapped_target"]}
        for label, bones in unmapped.items():
            paragraph(context, layout, f"{label}: {', '.join(bones) or 'none'}")


class POSEWRIGHT_PT_reference(StackPanel):
    bl_label = "Reference Pose"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        layout.prop(stack.retarget, "reference")
        if stack.retarget.reference == "FRAME":
            layout.prop(stack.retarget, "reference_frame")
        switch(layout, stack.retarget, "skip_t_pose")
        if stack.retargets and (report := read_report(stack)):
            found = "At rest, the source is: {source_rest_pose}; the character: {target_rest_pose}."
            paragraph(context, layout, found.format(**report))
        layout.label(text="Offsets")
        buttons = item_list(layout, stack, "offset", rows=2)
        buttons.operator("posewright.offset_add", text="", icon="ADD")
        buttons.operator("posewright.offset_remove", text="", icon="REMOVE")
        if offset := active_item(stack, "offset"):
            layout.prop_search(offset, "bone", stack.id_data.data, "bones", text="")
            layout.prop(offset, "rotation")
