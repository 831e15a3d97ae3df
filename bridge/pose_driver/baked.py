"""What an action remembers of the pose drivers that were baked into it."""

from typing import Any

from ..anim import actions

MARK = "posewright_baked_drivers"


def mark(root: Any, uids: list[str], before: Any, slot: str, pose: str) -> None:
    """Note on the action that `root` plays which drivers it bakes, and what it replaced.

    `pose` is JSON: the channels that the driven bones had before.
    """
    had = {"uids": " ".join(uids), "slot": slot, "pose": pose}
    actions.assigned(root)[0][MARK] = had | ({"before": before} if before else {})  # type: ignore[index]


def mark_of(action: Any) -> Any:
    return action.get(MARK) if action else None


def uids_in(action: Any) -> set[str]:
    """Return the drivers that are baked into an action, or into one that it was copied from."""
    found: set[str] = set()
    seen = []
    while action not in seen and (note := mark_of(action)):
        seen.append(action)
        found, action = found | {*note["uids"].split()}, note.get("before")
    return found
