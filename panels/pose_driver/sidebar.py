"""The Drivers tab of the viewport's sidebar."""

import math
from typing import Any, cast

import bpy
from bpy.types import Context, Menu, UILayout

from ...api import PosewrightError
from ...operators.pose_driver import drivers_tab
from ...operators.pose_driver.solo import POSEWRIGHT_OT_target_solo
from ...properties.pose_driver import drivers_of
from ...services.pose_driver import links, store
from ...services.selection import character
from ...services.stack.edit import active_item
from ..base import ItemList, SidebarPanel, error_box, paragraph, switch
from . import curve_graph, readouts, sculpt

_weights: dict[str, float] = {}  # by target, for the rows of the list that is being drawn
_lacking: set[str] = set()  # the uids of the listed drivers that have lost what they compiled


class POSEWRIGHT_UL_drivers(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: Any) -> None:
        row = layout.row(align=True)
        broken = item.error or item.uid in _lacking or any(map(links.warning_of, item.targets))
        row.prop(item, "name", text="", emboss=False, icon="ERROR" if broken else "DRIVER")
        row.prop(
            item,
            "mute",
            text="",
            emboss=False,
            icon="CHECKBOX_DEHLT" if item.mute else "CHECKBOX_HLT",
        )


class POSEWRIGHT_UL_targets(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: Any) -> None:
        split, weight = layout.split(factor=0.5, align=True), _weights.get(item.name, 0.0)
        split.prop(item, "name", text="", emboss=False)
        row = split.row(align=True)
        row.progress(factor=min(weight, 1.0), text=f"{weight:.2f}")
        row.prop(
            item, "hidden", text="", emboss=False, icon="HIDE_ON" if item.hidden else "HIDE_OFF"
        )


class POSEWRIGHT_UL_outputs(ItemList):
    def draw_row(self, context: Context, layout: UILayout, item: Any) -> None:
        icon: Any = "SHAPEKEY_DATA" if item.is_shape_key else "RNA"
        icon = "LINKED" if item.borrowed else icon
        layout.label(text=item.path or "Pick a shape key", icon=icon, translate=False)


class POSEWRIGHT_MT_drivers(Menu):
    bl_label = "Pose Drivers"

    def draw(self, context: Any) -> None:
        self.layout.operator("posewright.driver_mirror")
        sculpt.driver_menu(cast(UILayout, self.layout))
        self.layout.separator()
        for name in ("check", "remove_lost", "bake", "import", "export", "export_connect"):
            self.layout.operator(f"posewright.drivers_{name}")


class POSEWRIGHT_MT_targets(Menu):
    bl_label = "Targets"

    def draw(self, context: Any) -> None:
        layout = cast(UILayout, self.layout)
        group, driver, _ = drivers_tab.active(context)
        layout.operator("posewright.target_corrective")
        sculpt.target_menu(layout)
        layout.separator()
        if driver and not driver.parents:
            layout.operator("posewright.targets_from_poses")
            layout.operator(
                "posewright.targets_from_poses", text="Copy the Chosen Pose Asset"
            ).only_chosen = True
            if driver.solver != "DIRECTIONAL":
                layout.operator("posewright.driver_auto_scale")
        layout.prop(group, "solo_pose")


def _list(layout: UILayout, owner: Any, kind: str, look: str, rows: int) -> Any:
    """Draw one of the lists of `owner`, and return the column for its buttons."""
    row = layout.row()
    row.template_list(
        f"POSEWRIGHT_UL_{look}", kind, owner, f"{kind}s", owner, f"active_{kind}", rows=rows
    )
    return row.column(align=True)


def _rows(layout: UILayout, owner: Any, kind: str, look: str, add: str = "driver_row") -> None:
    buttons = _list(layout, owner, kind, look, 2)
    if (
        added := buttons.operator(f"posewright.{add}", text="", icon="ADD")
    ) and add == "driver_row":
        added.kind = kind
    removed = buttons.operator("posewright.driver_row", text="", icon="REMOVE")
    removed.kind, removed.remove = kind, True


def _readout(layout: UILayout, label: str, text: str) -> None:
    """Draw a value that cannot be edited, in line with the properties around it."""
    split = layout.split(factor=0.4)
    split.alignment = "RIGHT"
    split.label(text=label)
    split.row().label(text=text, translate=False)


def _notices(context: Context, layout: UILayout, driver: Any) -> None:
    """Say what is wrong with the rig's drivers and with the active one, and offer the mend."""
    rig, count = driver.id_data, len(_lacking)
    if driver.error:
        error_box(context, layout, f"Not compiled. {driver.error}")
    if count:
        names = (each.name for each in drivers_of(rig).drivers if each.uid in _lacking)
        who = f"'{next(names)}' has" if count == 1 else f"{count} pose drivers have"
        error_box(context, layout, f"{who} lost compiled drivers or bones.")
    stale = list(filter(None, map(links.warning_of, driver.targets)))
    for warning in (driver.warning, store.double_bake_warning(drivers_tab.handle(driver)), *stale):
        if warning:
            paragraph(context, layout, warning, "ERROR")
    if count or driver.error:
        layout.operator("posewright.drivers_check", icon="FILE_REFRESH")


class POSEWRIGHT_PT_drivers(SidebarPanel):
    bl_label = "Pose Drivers"
    bl_category = drivers_tab.TAB

    def draw(self, context: Context) -> None:
        layout, rig = self.layout, character(context)
        try:
            if rig is None:
                raise PosewrightError("Select an armature, or a mesh that it deforms.")
            drivers_of(rig)
        except PosewrightError as error:
            paragraph(context, layout, str(error), "INFO")
            return
        group, driver, target = drivers_tab.active(context)
        if store.is_linked(rig):
            paragraph(context, layout, "Linked. Edit its pose drivers in its own file.", "LINKED")
        _lacking.clear()
        _lacking.update(readouts.lacking(driver) if driver and rig.mode != "EDIT" else ())
        buttons = _list(layout, group, "driver", "drivers", 3)
        buttons.operator("posewright.driver_add", text="", icon="ADD")
        buttons.operator("posewright.driver_remove", text="", icon="REMOVE")
        buttons.menu("POSEWRIGHT_MT_drivers", text="", icon="DOWNARROW_HLT")
        if driver is None:
            paragraph(context, layout, "Select a bone in Pose Mode and press +.", "INFO")
            return
        _notices(context, layout, driver)
        if store.bakes(rig):
            layout.operator("posewright.drivers_unbake", icon="LOOP_BACK")
        _weights.clear()
        _weights.update(
            zip((each.name for each in driver.targets), readouts.weights(driver), strict=True)
        )
        layout.label(text="Targets")
        buttons = _list(layout, driver, "target", "targets", 4)
        add = "combination_add" if driver.parents else "target_add"
        buttons.operator(f"posewright.{add}", text="", icon="ADD")
        buttons.operator("posewright.target_remove", text="", icon="REMOVE")
        buttons.menu("POSEWRIGHT_MT_targets", text="", icon="DOWNARROW_HLT")
        row = layout.row(align=True)
        row.operator("posewright.target_go", text="Go To")
        row.operator("posewright.target_update", text="Update")
        solo = row.row(align=True)
        solo.enabled = POSEWRIGHT_OT_target_solo.poll(context)
        solo.prop(context.window_manager, "posewright_solo", toggle=True)
        if driver.solo:
            paragraph(context, layout, f"'{driver.solo}' is solo.", "SOLO_ON")
        sculpt.draw(context, layout, group, driver, target)
        sculpt.draw_speed(context, layout, group)


class _Part(SidebarPanel):
    """Subclasses give `draw_part`."""

    bl_category = drivers_tab.TAB
    bl_parent_id = "POSEWRIGHT_PT_drivers"
    bl_options = {"DEFAULT_CLOSED"}
    of_target = False
    edits = True

    @classmethod
    def poll(cls, context: Context) -> bool:
        _, driver, target = drivers_tab.active(context)
        return target is not None if cls.of_target else bool(driver and not driver.parents)

    def draw(self, context: Context) -> None:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        _, driver, target = drivers_tab.active(context)
        self.layout.enabled = not (self.edits and store.is_linked(driver.id_data))
        self.draw_part(context, self.layout, driver, target)

    def draw_part(self, context: Context, layout: UILayout, driver: Any, target: Any) -> None:
        raise NotImplementedError


def _part_read(driver: Any) -> str:
    return "rotation" if driver.read == "ROTATION" else "location"


class POSEWRIGHT_PT_target_outputs(_Part):
    bl_label = "Target Drives"
    of_target = True

    def draw_part(self, context: Context, layout: UILayout, driver: Any, target: Any) -> None:
        _rows(layout, target, "output", "outputs")
        if (output := active_item(target, "output")) is None:
            paragraph(
                context, layout, "Or right-click any number and choose Drive with Pose Target."
            )
        else:
            if output.borrowed:
                text = "Borrowed from another target, to keep the look at this pose."
                paragraph(context, layout, text, "LINKED")
            keys = (
                output.is_shape_key
                and output.mesh
                and getattr(output.mesh.data, "shape_keys", None)
            )
            if output.is_shape_key:
                layout.prop(output, "mesh")
            if keys:
                layout.prop_search(output, "path", keys, "key_blocks", text="Key")
            else:
                layout.prop(output, "path")
            layout.prop(output, "value")
            layout.prop(output, "rest")
        layout.label(text="Bones")
        _rows(layout, target, "bone", "bones")
        if bone := active_item(target, "bone"):
            for name in ("location", "rotation", "scale"):
                layout.prop(bone, name)


def _pose_link(context: Context, layout: UILayout, target: Any) -> None:
    link, row = links.Link.of(target), layout.row(align=True)
    if link and not link.ended:
        icon: Any = "ERROR" if link.problem else "ASSET_MANAGER"
        row.operator(
            "posewright.target_link", text=links.name_of(target), icon=icon, translate=False
        )
    else:
        row.operator("posewright.target_link", icon="ASSET_MANAGER")
    if link:
        row.operator("posewright.target_unlink", text="", icon="X")
    if link and link.ended:
        text = f"Its values were changed, so it no longer follows '{link.name}'."
        paragraph(context, layout, text, "UNLINKED")


def _curve(layout: UILayout, target: Any) -> None:
    if not target.points:
        layout.operator("posewright.driver_row", text="Add Custom Curve").kind = "point"
        return
    row = layout.row()
    row.label(text="Custom Curve")
    row.operator("posewright.target_curve_clear", text="", icon="X", emboss=False)
    curve_graph.draw(layout, target)


class POSEWRIGHT_PT_target(_Part):
    bl_label = "Target Settings"
    of_target = True

    def draw_part(self, context: Context, layout: UILayout, driver: Any, target: Any) -> None:
        if driver.parents:
            names = {each.uid: each.name for each in drivers_of(driver.id_data).drivers}
            for parent, factor in zip(driver.parents, target.factors, strict=False):
                text = f"{names[parent.name]}: {factor.name}"
                layout.label(text=text, icon="DRIVER", translate=False)
            layout.prop(target, "gain")
            return
        _pose_link(context, layout, target)
        twists = iter(drivers_tab.twists(driver, target.name))
        for source, values in zip(driver.sources, target.sources, strict=False):
            layout.label(text=source.bone, icon="BONE_DATA", translate=False)
            layout.prop(values, _part_read(driver))
            if twist := next(twists, ""):
                _readout(layout, "Twist", twist)
        layout.prop(target, "gain")
        if driver.solver == "ADDITIVE":
            layout.prop(target, "scale")
            layout.prop(target, "function")
            if driver.read == "ROTATION":
                layout.prop(target, "distance")
            _curve(layout, target)
        else:
            paragraph(context, layout, "The Additive solver adds a scale and a curve.", "INFO")


class POSEWRIGHT_PT_driver_source(_Part):
    bl_label = "Source"

    def draw_part(self, context: Context, layout: UILayout, driver: Any, target: Any) -> None:
        _rows(layout, driver, "source", "bones", "driver_sources")
        layout.prop(driver, "read")
        layout.prop(driver, "space")
        if driver.space == "EVAL":
            layout.prop_search(driver, "eval_bone", driver.id_data.data, "bones")
        switch(layout, driver, "only_listed")
        if driver.only_listed:
            _rows(layout, driver, "listed_bone", "bones")


class POSEWRIGHT_PT_driver_solver(_Part):
    bl_label = "Solver"

    def draw_part(self, context: Context, layout: UILayout, driver: Any, target: Any) -> None:
        in_degrees = "_angle" if driver.read == "ROTATION" else ""  # ends a property's name
        layout.prop(driver, "solver")
        radial = driver.solver != "DIRECTIONAL"
        if radial:
            layout.prop(driver, "function")
        if driver.read == "ROTATION":
            layout.prop(driver, "distance")
            layout.prop(driver, "twist_axis")
        else:
            paragraph(context, layout, "Translation always uses the Euclidean distance.", "INFO")
        solver = drivers_tab.solver_of(driver)
        # A seam can make two targets coincide, so it stays within reach on a broken driver.
        if solver.sees_twist if solver else driver.distance == "TWIST_ANGLE":
            switch(layout, driver, "automatic_seam")
            if not driver.automatic_seam:
                layout.prop(driver, "twist_seam")
            elif solver:
                _readout(layout, "Seam", f"{math.degrees(solver.seam):.0f}°")
        if radial:
            switch(layout, driver, "automatic_radius")
            if not driver.automatic_radius:
                layout.prop(driver, f"radius{in_degrees}")
            elif radius := readouts.radius_text(driver):
                _readout(layout, "Radius", radius)
        switch(layout, driver, "hold")
        switch(layout, driver, "zero_at_rest")
        layout.prop(driver, "normalize")
        if driver.normalize == "WITHIN_MEDIAN":
            layout.prop(driver.median, _part_read(driver), text="Median")
            for name in ("min", "max"):
                layout.prop(driver, f"median_{name}{in_degrees}", text=name.title())
        layout.prop(driver, "threshold")


class POSEWRIGHT_PT_driver_overlay(_Part):
    bl_label = "Overlay"
    edits = False

    def draw_header(self, context: Context) -> None:
        self.layout.prop(drivers_tab.active(context)[0], "show_overlay", text="")

    def draw_part(self, context: Context, layout: UILayout, driver: Any, target: Any) -> None:
        for name in ("axis_length", "cone_sides"):
            layout.prop(drivers_tab.active(context)[0], name)


def _button_menu(self: Any, context: Any) -> None:
    if getattr(context, "property", None) and drivers_tab.active(context)[2] is not None:
        self.layout.separator()
        self.layout.operator("posewright.target_drive_property", icon="DRIVER")


def attach() -> None:
    menu: Any = bpy.types.UI_MT_button_context_menu
    menu.append(_button_menu)


def detach() -> None:
    menu: Any = bpy.types.UI_MT_button_context_menu
    menu.remove(_button_menu)
    curve_graph.detach()


CLASSES = (
    POSEWRIGHT_UL_drivers,
    POSEWRIGHT_UL_targets,
    POSEWRIGHT_UL_outputs,
    POSEWRIGHT_MT_drivers,
    POSEWRIGHT_MT_targets,
    POSEWRIGHT_PT_drivers,
    POSEWRIGHT_PT_target_outputs,
    POSEWRIGHT_PT_target,
    POSEWRIGHT_PT_driver_source,
    POSEWRIGHT_PT_driver_solver,
    POSEWRIGHT_PT_driver_overlay,
)
