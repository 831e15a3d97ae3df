"""Everything that is added to Blender, in order, and its undoing."""

from contextlib import ExitStack
from typing import Any

import bpy

from .cli.main import run
from .operators import batch as batch_operators
from .operators import body as body_operators
from .operators import chains as chain_operators
from .operators import clips, lists, reduce, retime
from .operators import drive as drive_operators
from .operators import export as export_operators
from .operators import follow as follow_operators
from .operators import layers as layer_operators
from .operators import marks as mark_operators
from .operators import matching as matching_operators
from .operators import retarget as retarget_operators
from .operators import sequence as sequence_operators
from .operators import stack as stack_operators
from .operators.pose_driver import body as driver_body
from .operators.pose_driver import buttons as driver_operators
from .operators.pose_driver import connect as connect_operators
from .operators.pose_driver import generate as generate_operators
from .operators.pose_driver import link_buttons, link_watch, selection_watch, solo
from .operators.pose_driver import sculpt as sculpt_operators
from .operators.pose_driver.rows import on_edited
from .operators.poses import (
    apply,
    create,
    gallery,
    housekeeping,
    icons,
    manage,
    navigation,
    previews,
    slider,
    tiles,
)
from .panels import batch as batch_panels
from .panels import (
    body,
    chain_overlay,
    chains,
    controls,
    feet,
    hands,
    marks,
    matching_overlay,
    overlays,
    result,
    retarget,
    timeline,
    warp,
)
from .panels import drive as drive_panels
from .panels import export as export_panels
from .panels import follow as follow_panels
from .panels import layers as layer_panels
from .panels import matching as matching_panels
from .panels import part as part_panel
from .panels import sequence as sequence_panels
from .panels.pose_driver import sculpt as sculpt_panels
from .panels.pose_driver import sidebar as driver_panels
from .panels.poses import editors, menus, sidebar
from .properties import (
    batch,
    correctives,
    export,
    follow,
    overrides,
    pose_driver,
    poses,
    stack,
    updates,
)
from .services.follow import handlers
from .services.pose_driver import regeneration
from .services.stack import auto_update
from .services.stack.lifecycle import on_setting_changed

CLASSES = (
    *stack.CLASSES,
    *retarget_operators.CLASSES,
    *stack_operators.CLASSES,
    *(each for part in (lists, clips, chain_operators, retime, reduce) for each in part.CLASSES),
    *body_operators.CLASSES,
    *body.LISTS,
    chains.POSEWRIGHT_UL_chains,
    chains.POSEWRIGHT_UL_offsets,
    feet.POSEWRIGHT_UL_contacts,
    warp.POSEWRIGHT_UL_bones,
    feet.POSEWRIGHT_MT_contact_add,
    warp.POSEWRIGHT_MT_steps,
    retarget.POSEWRIGHT_PT_retarget,
    result.POSEWRIGHT_PT_warnings,
    part_panel.POSEWRIGHT_PT_part,
    chains.POSEWRIGHT_PT_chains,
    chains.POSEWRIGHT_PT_unmapped,
    chains.POSEWRIGHT_PT_reference,
    retarget.POSEWRIGHT_PT_placement,
    *hands.CLASSES,
    controls.POSEWRIGHT_PT_controls,
    *(each for part in (batch, batch_operators, batch_panels) for each in part.CLASSES),
    *(each for part in (follow, follow_operators, follow_panels) for each in part.CLASSES),
    *(each for part in (sequence_operators, sequence_panels) for each in part.CLASSES),
    *(each for part in (matching_operators, matching_panels) for each in part.CLASSES),
    *(each for part in (drive_operators, drive_panels) for each in part.CLASSES),
    warp.POSEWRIGHT_PT_warp,
    *mark_operators.CLASSES,
    marks.POSEWRIGHT_UL_marks,
    *marks.with_own_panel(warp.STEP_PANELS),
    warp.POSEWRIGHT_PT_legs,
    hands.POSEWRIGHT_PT_pins,
    *(each for part in (layer_operators, layer_panels) for each in part.CLASSES),
    result.POSEWRIGHT_PT_result,
    result.POSEWRIGHT_PT_root_motion,
    result.POSEWRIGHT_PT_detail,
    *(each for part in (export, export_operators, export_panels) for each in part.CLASSES),
    *(each for part in (poses, apply, create, manage, navigation) for each in part.CLASSES),
    *(
        each
        for part in (housekeeping, previews, tiles, menus, sidebar, editors)
        for each in part.CLASSES
    ),
    *(each for part in (pose_driver, driver_operators, driver_panels) for each in part.CLASSES),
    *(each for part in (driver_body, sculpt_operators, sculpt_panels) for each in part.CLASSES),
    *(each for part in (link_buttons, solo) for each in part.CLASSES),
    *connect_operators.CLASSES,
    *(each for part in (correctives, generate_operators) for each in part.CLASSES),
)
ATTACHED: tuple[Any, ...] = (
    *(stack, overrides, overlays, chain_overlay, body, marks, timeline, auto_update),
    *(matching_overlay, follow, handlers),
    *(batch, batch_operators, export, correctives),
    *(poses, gallery, icons, tiles, slider, navigation, editors),
    *(pose_driver, solo, regeneration, link_watch, selection_watch, driver_panels, sculpt_panels),
)

_undo: list[ExitStack] = []


def register() -> None:
    if _undo:
        return
    with ExitStack() as undo:  # a failure half way takes back what came before
        for cls in CLASSES:
            bpy.utils.register_class(cls)
            undo.callback(bpy.utils.unregister_class, cls)
        for part in ATTACHED:
            part.attach()
            undo.callback(part.detach)
        updates.listeners.append(on_setting_changed)
        pose_driver.listeners.append(on_edited)
        for listeners in (updates.listeners, pose_driver.listeners):
            undo.callback(listeners.clear)
        command = bpy.utils.register_cli_command("posewright", run)
        undo.callback(bpy.utils.unregister_cli_command, command)
        _undo.append(undo.pop_all())


def unregister() -> None:
    while _undo:
        _undo.pop().close()
