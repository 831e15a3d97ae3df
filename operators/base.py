"""What the stack's operators share."""

import re
from typing import Any

from bpy import path, props
from bpy.types import Context, Event, Object, Operator

from ..core.errors import PosewrightError
from ..properties.stack_types import Stack
from ..services.selection import require_undo, stack_character
from ..services.stack.bake import editable_stack
from ..services.stack.report import Report


def without_flags(message: str) -> str:
    """Leave out the command line's flags, as in "Level Floor (--level-floor)"."""
    return re.sub(r" \(--[a-z-]+\)", "", message)


class StackOperator(Operator):
    """An operator on the active character's stack.

    Subclasses define `run`, and `unavailable_reason` if they need more than a character.
    """

    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        """Return why the operator cannot run on this stack, or None if it can."""
        return None

    def run(self, context: Context, target: Object) -> None:
        raise NotImplementedError

    def warn(self, report: Report) -> None:
        for warning in report.warnings:
            self.report({"WARNING"}, without_flags(warning))

    @classmethod
    def poll(cls, context: Context) -> bool:
        target = stack_character(context)
        try:
            require_undo(context)
            reason = (
                cls.unavailable_reason(editable_stack(target))
                if target
                else "Select the character's armature"
            )
        except PosewrightError as error:
            reason = str(error).rstrip(".")
        if reason:
            cls.poll_message_set(reason)
        return reason is None

    def execute(self, context: Context) -> set[Any]:
        target = stack_character(context)
        assert target is not None  # poll has passed
        try:
            self.run(context, target)
        except PosewrightError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


def can_undo(operator: type[Operator], context: Context) -> bool:
    """Tell a poll whether its operator could be undone here, and give the reason if not."""
    try:
        require_undo(context)
    except PosewrightError as error:
        operator.poll_message_set(str(error).rstrip("."))
        return False
    return True


class NeedsSource(StackOperator):
    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return None if stack.source else "Pick a source armature first, or load a clip"


class NeedsResult(StackOperator):
    @classmethod
    def unavailable_reason(cls, stack: Stack) -> str | None:
        return None if stack.result else "Retarget or add a step first"


class JsonFile:
    """A mixin for an operator that asks for a file first."""

    default_name = ""
    filepath: props.StringProperty(name="File", subtype="FILE_PATH")
    filter_glob: props.StringProperty(default="*.json", options={"HIDDEN"})

    def check(self: Any, context: Context) -> bool:
        """Complete a name that is to be written, so that the browser can warn if it is taken."""
        typed = self.filepath
        if hasattr(self, "check_existing") and path.basename(typed):
            self.filepath = path.ensure_ext(typed, ".json")
        return bool(self.filepath != typed)

    def invoke(self: Any, context: Context, event: Event) -> set[Any]:
        self.filepath = self.filepath or self.default_name
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}
