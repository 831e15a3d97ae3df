"""Say which frames of which motion are to be written, with the events that its markers give."""

from dataclasses import dataclass

from bpy.types import Action, Object

from ...core.errors import PosewrightError
from ...core.export.animation import Events
from ..anim import actions, markers, sampling


@dataclass(frozen=True)
class Shot:
    """One clip to write: an action alone, or with None all that the rig plays."""

    name: str
    action: Action | None
    first: int
    last: int
    fps: float
    events: Events | None = None  # None if they are to be found from the motion


def action_shot(rig: Object, action: Action, fps: float) -> Shot:
    """Return an action by itself, whose keys are timed at this rate."""
    if (span := sampling.frame_range(rig, action)) is None:
        raise PosewrightError(f"Action '{action.name}' has no keys for '{rig.name}'. Pick another.")
    name = action.name.removeprefix(f"{rig.name}|")  # which the FBX importer adds
    return Shot(name, action, *span, fps, markers.read_events(action))


def playing_shot(rig: Object) -> Shot:
    """Return all that the rig plays, under the name of its action, or of the one under layers."""
    own = actions.assigned(rig)[0]
    strips = [strip for strip in sampling.nla_strips(rig) if strip.action]
    strips = [] if own and not actions.is_blended(rig) else strips
    playing = [*(strip.action for strip in strips), *([own] if own else [])]
    if not playing or (span := sampling.frame_range(rig)) is None:
        raise PosewrightError(f"'{rig.name}' has no action to write. Assign one.")
    events = markers.read_events(playing[0])
    if strips and events:
        timing = strips[0].action_frame_start, strips[0].scale, strips[0].frame_start
        # Markers hold only while theirs is the one motion, with any layers above it.
        alone = strips[0].repeat == 1 and not any(map(markers.read_events, playing[1:]))
        events = events.stretched(*timing) if alone else None
    name = playing[0].name.removeprefix(f"{rig.name}|")
    return Shot(name, None, *span, sampling.scene_fps(), events)
