"""Foot contacts and the loop as an action's markers, which the user can move, add and delete."""

import json
import re
from typing import Any

from bpy.types import Action

from ...core.analysis.contacts import Contact
from ...core.export.animation import Events

LOOP = "Loop"
WRITTEN = "posewright_markers"  # a custom property, as JSON: the name and frame of each as written
_CONTACT = re.compile(r"leg(\d*\.[LR]) (down|up)", re.IGNORECASE)


def write_events(action: Action, events: Events, first: int) -> None:
    """Replace the markers of events, and leave any others. The clip starts on frame `first`."""
    markers, rows = action.pose_markers, [[LOOP, first]] if events.loops else []
    for each in events.contacts:
        rows += [[f"{each.leg} down", each.start], [f"{each.leg} up", each.end]]
    for marker in [m for m in markers if _is_loop(m) or _CONTACT.fullmatch(m.name)]:
        markers.remove(marker)
    for name, frame in rows:
        marker = markers.new(str(name))
        marker.frame, marker.select = frame, False  # type: ignore[assignment]
    action[WRITTEN] = json.dumps(rows)


def users_markers(action: Action) -> list[Any]:
    """List the markers that the user has added, moved or renamed."""
    written = {tuple(row) for row in json.loads(action.get(WRITTEN, "[]"))}
    return [each for each in action.pose_markers if (each.name, each.frame) not in written]


def read_events(action: Action) -> Events | None:
    """Read the events, or return None if the action has never had markers for any.

    A foot that is put down and never lifted stays down until the action ends.
    """
    down, contacts = dict[str, int](), []
    found = [(m.frame, parts) for m in action.pose_markers if (parts := _CONTACT.fullmatch(m.name))]
    for frame, parts in sorted(found, key=lambda row: (row[0], row[1][2].lower())):
        leg = f"leg{parts[1].upper()}"
        if parts[2].lower() == "down":
            if leg in down:  # it was lifted at some time, and only the landing is known
                contacts.append(Contact(leg, down[leg], down[leg]))
            down[leg] = frame
        elif leg in down:
            contacts.append(Contact(leg, down.pop(leg), frame))
    last = round(action.frame_range[1])
    contacts += [Contact(leg, frame, max(last, frame)) for leg, frame in down.items()]
    contacts.sort(key=lambda each: (each.leg, each.start))
    loops = any(map(_is_loop, action.pose_markers))
    return Events(contacts, loops) if contacts or loops or action.get(WRITTEN) else None


def _is_loop(marker: Any) -> bool:
    return bool(marker.name.casefold() == LOOP.casefold())
