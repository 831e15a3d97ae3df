"""What an action remembers of the pose drivers that were baked into it."""

from typing import Any

from ..anim import actions

MARK = "posewright_baked_drivers"


def mark(root: Any, uids: list[str], before: Any, slot: str, pose: str) -> None:
    """On the action that `root` plays. `pose` is JSON: its driven bones' channels before."""
    had = {"uids": " ".join(uids), "slot": slot, "pose": pose}
    actions.assigned(root)[0][MARK] = had | ({"before": before} if before else {})  # type: ignore[index]


def mark_of(action: Any) -> Any:
    return action.get(MARK) if action else None


def uids_in(action: Any) -> set[str]:
    """With those of the bakes that it was copied from."""
    found: set[str] = set()
    seen = []
    while action not in seen and (note := mark_of(action)):
        seen.append(action)
        found, action = found | {*note["uids"].split()}, note.get("before")
    return found
