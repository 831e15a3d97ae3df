"""Start, stop and bake Follow, on all selected characters."""

from typing import Any

from bpy.types import Context, Object, Operator

from .. import api
from ..core.errors import PosewrightError
from ..properties.follow import is_following
from ..properties.stack import stack_of
from ..services.follow.lifecycle import start_following
from ..services.selection import character
from .base import NeedsSource, can_undo


def selected_characters(context: Context) -> list[Object]:
    """Return the active character and the other selected ones."""
    selected = (o if o.type == "ARMATURE" else o.find_armature() for o in context.selected_objects)
    return list(dict.fromkeys(filter(None, (character(context), *selected))))


class POSEWRIGHT_OT_follow(NeedsSource):
    bl_idname = "posewright.follow"
    bl_label = "Follow"
    bl_description = "Make all selected characters follow the source live, as it is posed or played"

    def run(self, context: Context, target: Object) -> None:
        source = stack_of(target).source
        assert source is not None  # poll has passed
        targets = [each for each in selected_characters(context) if each != source]
        warnings = start_following(source, targets)
        self.report({"INFO"}, f"{len(targets)} following '{source.name}'")
        for warning in warnings:
            self.report({"WARNING"}, warning)


class _OnFollowers(Operator):
    """Calls a subclass's `run` on each selected follower, and goes on if one fails."""

    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not can_undo(cls, context):
            return False
        cls.poll_message_set("Select a character that is following")
        return any(map(is_following, selected_characters(context)))

    def run(self, target: Object) -> None:
        raise NotImplementedError

    def execute(self, context: Context) -> set[Any]:
        targets, errors = list(filter(is_following, selected_characters(context))), []
        context.window_manager.progress_begin(0, len(targets))
        for number, target in enumerate(targets):
            context.window_manager.progress_update(number)
            try:
                self.run(target)
            except PosewrightError as error:
                errors.append(str(error))
        context.window_manager.progress_end()
        failed = len(errors) == len(targets)
        for message in dict.fromkeys(errors):
            self.report({"ERROR" if failed else "WARNING"}, message)
        return {"CANCELLED" if failed else "FINISHED"}


class POSEWRIGHT_OT_follow_stop(_OnFollowers):
    bl_idname = "posewright.follow_stop"
    bl_label = "Stop"
    bl_description = "Stop the selected characters following, and put back the poses that they had"

    def run(self, target: Object) -> None:
        api.stop_following(target)


class POSEWRIGHT_OT_follow_bake(_OnFollowers):
    bl_idname = "posewright.follow_bake"
    bl_label = "Bake"
    bl_description = "Turn the selected followers' motion into actions, which need no add-on"

    def run(self, target: Object) -> None:
        for warning in api.bake_follow(target).warnings:
            self.report({"WARNING"}, warning)


CLASSES = (POSEWRIGHT_OT_follow, POSEWRIGHT_OT_follow_stop, POSEWRIGHT_OT_follow_bake)
