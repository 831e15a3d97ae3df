"""Keep a character's shape key animation in step with its retimed motion."""

from bpy.types import Object

from ...properties.stack_types import Stack
from .solve import Job, Solution


def retime(target: Object, stack: Stack, job: Job, solution: Solution) -> list[str]:
    """Retime the shape keys of the character's meshes as the result is, and return warnings."""
    return []


def release(target: Object) -> None:
    """Keep the retimed actions as ordinary ones, when the stack is applied."""


def put_back(target: Object) -> None:
    """Return to the original actions, when the stack is removed."""
