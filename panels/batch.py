"""The Batch panel: many clips on to the active character."""

from bpy.types import Context, UILayout

from ..operators.batch import settings, state
from ..properties.stack_types import Stack
from ..services.batch.scene_batch import BatchOutcome
from .base import StackPanel, paragraph

_MOST_ERRORS = 3


class POSEWRIGHT_PT_batch(StackPanel):
    bl_label = "Batch"

    def draw_stack(self, context: Context, layout: UILayout, stack: Stack) -> None:
        chosen, column = settings(), layout.column()
        column.enabled = state.running is None
        column.prop(chosen, "clips")
        if chosen.clips == "FOLDER":
            column.prop(chosen, "folder")
        column.prop(chosen, "results")
        if chosen.results != "ACTIONS":
            column.prop(chosen, "format")
            column.prop(chosen, "output")
        column.prop(chosen, "jobs")
        if state.running:
            done, total = state.running.run.finished, len(state.running.run.tasks)
            layout.progress(factor=done / total, text=f"{done} of {total}. Esc stops")
            return
        if state.last:
            # If the bar went from under the mouse, Blender would draw what follows as that bar.
            layout.progress(factor=state.last.share, text=state.last.summary)
            _draw_outcome(context, layout, state.last)
        layout.operator("posewright.batch")


def _draw_outcome(context: Context, layout: UILayout, outcome: BatchOutcome) -> None:
    if outcome.added:
        paragraph(context, layout, "Pick the new actions in the Action Editor.")
    for error in outcome.errors[:_MOST_ERRORS]:
        paragraph(context, layout, error, "ERROR")
    if count := outcome.backups:
        files = "1 file was" if count == 1 else f"{count} files were"
        paragraph(context, layout, f"{files} in the way, and kept under a backup name.", "ERROR")
    if len(outcome.errors) > _MOST_ERRORS or outcome.warnings:
        paragraph(context, layout, f"The {'report' if outcome.page else 'Info editor'} has more.")
    if outcome.page:
        button = layout.operator("wm.path_open", text="Open Report", icon="FILE_TEXT")
        button.filepath = str(outcome.page)


CLASSES = (POSEWRIGHT_PT_batch,)
