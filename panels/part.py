"""The sub-panel for what is retargeted: a part of the body, bones' scale and shape keys."""

from bpy.types import Context, UILayout

from ..properties.matching_store import plays_many_clips
from ..properties.stack_types import Stack
from ..services.stack.part import read_part
from .base import StackPanel, paragraph, shown_stack, switch


class POSEWRIGHT_PT_part(StackPanel):
    bl_label = "Parts"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return (stack := shown_stack(context)) is not None and not plays_many_clips(stack)

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        settings, chosen = stack.part, {each.name for each in stack.part_chains}
        layout.prop(settings, "part")
        if settings.part == "CHAINS":
            _chain_buttons(context, layout, stack, chosen)
        had = stack.previous_action if settings.part != "WHOLE_BODY" else None
        layout.prop(stack, "base_action", placeholder=had.name if had else "No action")
        if read_part(stack):
            column = layout.column(align=True)
            named = settings.part == "CHAINS" and "hips" in chosen
            column.active = not named and settings.part not in ("WHOLE_BODY", "LOWER_BODY")
            column.prop(settings, "part_delay")
            column.prop(settings, "part_ease")
        layout.separator()
        layout.prop(stack.retarget, "bone_scale")
        switch(layout, stack.retarget, "shape_keys")


def _chain_buttons(context: Context, layout: UILayout, stack: Stack, chosen: set[str]) -> None:
    """Draw a button for each chain, and for any that is chosen and no longer there."""
    if not (names := list(dict.fromkeys([*(c.name for c in stack.chains), *sorted(chosen)]))):
        paragraph(context, layout, "There are no chains yet. Find them under Chains.")
    grid = layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
    for name in names:
        grid.operator(
            "posewright.part_chain", text=name, depress=name in chosen, translate=False
        ).chain = name
