"""What the sidebar's panels share."""

from functools import partial
from typing import TYPE_CHECKING, Any, cast

import blf
from bpy.types import Context, Panel, UILayout, UIList

from ..core.errors import PosewrightError
from ..core.settings import specs
from ..core.stack.table import STEPS
from ..properties.stack import stack_of
from ..properties.stack_types import Stack
from ..properties.updates import error_cause
from ..services.selection import stack_character
from ..services.stack.edit import plural


class SidebarPanel(Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Posewright"
    if TYPE_CHECKING:  # Blender would take the annotation for a property
        layout: UILayout


def shown_stack(context: Context) -> Stack | None:
    """Return the active character's stack, if there is one that this release can read."""
    try:
        return stack_of(target) if (target := stack_character(context)) else None
    except PosewrightError:
        return None


def polled_stack(context: Context) -> Stack:
    """Return the active character's stack, in drawing code whose poll has found one."""
    stack = shown_stack(context)
    assert stack is not None
    return stack


class _MarkingLayout:
    """Stands in for a layout, and draws an error under the property that caused it."""

    _ACROSS = ("row", "split", "grid_flow", "column_flow")

    def __init__(self, context: Context, layout: UILayout, stack: Stack, below: Any = None) -> None:
        """`below` is where the error goes if `layout` is within a row, which has no room for it."""
        vars(self).update(_context=context, _layout=layout, _stack=stack, _below=below)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._layout, name, value)

    def __getattr__(self, name: str) -> Any:
        if name in ("prop", "prop_search"):
            return partial(self._draw_property, name)
        if name in ("column", "box", *self._ACROSS):
            return partial(self._nested, name)
        return getattr(self._layout, name)

    def _nested(self, kind: str, **options: Any) -> "_MarkingLayout":
        below = self._below or (self._layout if kind in self._ACROSS else None)
        inner = getattr(self._layout, kind)(**options)
        return _MarkingLayout(self._context, inner, self._stack, below)

    def _draw_property(self, how: str, owner: Any, name: str, *more: Any, **options: Any) -> None:
        layout, stack, alert = self._layout, self._stack, self._layout.alert
        caused = owner.id_data == stack.id_data and owner.path_from_id(name) == error_cause(stack)
        layout.alert = alert or caused
        getattr(layout, how)(owner, name, *more, **options)
        layout.alert = alert
        if caused:
            error_box(self._context, self._below or layout, stack.error)


def marking_errors(context: Context, layout: UILayout, stack: Stack) -> UILayout:
    """Return a layout that shows the stack's error under its cause, if that is drawn in it."""
    if not error_cause(stack):
        return layout
    return cast(UILayout, _MarkingLayout(context, layout, stack))


def error_box(context: Context, layout: UILayout, text: str) -> None:
    box = layout.box()
    box.alert = True
    paragraph(context, box, text, "ERROR")


class StackPanel(SidebarPanel):
    """A closed sub-panel. Subclasses define `draw_stack`."""

    bl_parent_id = "POSEWRIGHT_PT_retarget"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return shown_stack(context) is not None

    def draw(self, context: Context) -> None:
        self.layout.use_property_split = True
        self.layout.use_property_decorate = False
        stack = polled_stack(context)
        self.draw_stack(context, marking_errors(context, self.layout, stack), stack)

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        raise NotImplementedError


class StepPanel(StackPanel):
    """One step of the stack, headed as a modifier is."""

    bl_parent_id = "POSEWRIGHT_PT_warp"
    bl_options = set()
    step = ""

    @classmethod
    def poll(cls, context: Context) -> bool:
        return (stack := shown_stack(context)) is not None and cls.step in stack.steps

    def draw_header(self, context: Context) -> None:
        stack = polled_stack(context)
        stored = getattr(stack, self.step)
        self.layout.alert = error_cause(stack).startswith(f"{stored.path_from_id()}.")
        self.layout.prop(stored, STEPS[self.step].switch, text="")

    def draw_header_preset(self, context: Context) -> None:
        remove = self.layout.operator("posewright.step_remove", text="", icon="X", emboss=False)
        remove.step = self.step.upper()

    def draw(self, context: Context) -> None:
        stack, self.layout.use_property_split = polled_stack(context), True
        stored, name = getattr(stack, self.step), STEPS[self.step].switch
        if error_cause(stack) == stored.path_from_id(name):  # the header has no room for it
            error_box(context, self.layout, stack.error)
        self.layout.active = getattr(stored, name)
        self.draw_stack(context, marking_errors(context, self.layout, stack), stack)

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        """Draw each setting but those that the header and Level of Detail show."""
        step, stored = STEPS[self.step], getattr(stack, self.step)
        for name, spec in specs(step.settings).items():
            if isinstance(spec.default, bool) and name != step.switch:
                switch(layout, stored, name)
            elif name not in (step.switch, step.lod):
                layout.prop(stored, name)


def plain_step_panel(name: str) -> type[StepPanel]:
    """Make the panel of a step that has none of its own."""
    members = {"bl_label": STEPS[name].label, "step": name}
    return type(f"POSEWRIGHT_PT_{name}", (StepPanel,), members)


class ItemList(UIList):
    """One of the stack's lists. Subclasses define `draw_row`."""

    def draw_item(
        self,
        context: Any,
        layout: Any,
        data: Any,
        item: Any,
        icon: Any,
        active_data: Any,
        active_property: Any,
        index: Any,
        flt_flag: Any,
    ) -> None:
        if (stack := shown_stack(context)) and item.id_data == stack.id_data:
            cause = error_cause(stack)
            layout.alert = bool(cause) and cause.startswith(f"{item.path_from_id()}.")
        self.draw_row(context, layout, item)

    def draw_row(self, context: Context, layout: UILayout, item: Any) -> None:
        raise NotImplementedError


def paragraph(context: Context, layout: UILayout, text: str, icon: Any = "NONE") -> None:
    """Draw text wrapped to the region's width, which labels do not do by themselves."""
    scale = context.preferences.system.ui_scale
    blf.size(0, context.preferences.ui_styles[0].widget.points * scale)
    width = context.region.width - (95 if icon != "NONE" else 70) * scale
    lines = [""]
    for word in text.split():
        if lines[-1] and blf.dimensions(0, f"{lines[-1]} {word}")[0] > width:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".lstrip()
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(lines):
        column.label(
            text=line, icon="BLANK1" if number and icon != "NONE" else icon, translate=False
        )


def switch(layout: UILayout, owner: Any, name: str) -> None:
    """Draw a checkbox across the whole width, where its label has room."""
    row = layout.row()
    row.use_property_split = False
    row.prop(owner, name)


def bone_list(layout: UILayout, stack: Stack, kind: str) -> None:
    row = layout.row()
    row.template_list(
        "POSEWRIGHT_UL_bones", kind, stack, f"{kind}s", stack, f"active_{kind}", rows=2
    )
    buttons = row.column(align=True)
    buttons.operator(f"posewright.{kind}_add", text="", icon="ADD")
    buttons.operator(f"posewright.{kind}_remove", text="", icon="REMOVE")


def item_list(layout: UILayout, stack: Stack, kind: str, rows: int) -> UILayout:
    """Draw a list such as "chain" or "pin", and return the column for its buttons."""
    row = layout.row()
    row.template_list(
        f"POSEWRIGHT_UL_{plural(kind)}", "", stack, plural(kind), stack, f"active_{kind}", rows=rows
    )
    return row.column(align=True)
