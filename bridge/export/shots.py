"""Say which frames of which motion are to be written, with the events that its markers give."""

import re
from dataclasses import dataclass

from bpy.types import Action, Object

from ...core.errors import PosewrightError
from ...core.export.animation import Events
from ...core.export.binding import is_imported_name
from ..anim import actions, markers, sampling
from ..rig.skinning import shape_keys_of


@dataclass(frozen=True)
class Shot:
    """One clip to write: an action alone, or with None all that the rig plays."""

    name: str
    action: Action | None
    first: int
    last: int
    fps: float
    events: Events | None = None  # None if they are to be found from the motion


def clip_name(rig: Object, action: Action) -> str:
    """Return an action's name without what an importer or a retarget has added to it."""
    for track in rig.animation_data.nla_tracks if rig.animation_data else ():
        if action.name == f"{track.name}_{rig.name}":  # from a glTF, before Blender 4.4
            return str(track.name)
    owner, _, rest = action.name.partition("|")
    name = rest.partition("|")[0] if rest and is_imported_name(rig.name, owner) else action.name
    return re.sub(rf" on {re.escape(rig.name)}(\.\d+)?$", "", name) or action.name


def action_shot(rig: Object, action: Action, fps: float) -> Shot:
    """Return an action by itself, whose keys are timed at this rate."""
    if (span := sampling.frame_range(rig, action)) is None:
        raise PosewrightError(
            f"Action '{action.name}' has no keys for the bones of '{rig.name}'. Pick another."
        )
    return Shot(clip_name(rig, action), action, *span, fps, markers.read_events(action))


def face_actions(rig: Object) -> list[Action]:
    """List the actions that the character's shape keys play."""
    return [a for keys in shape_keys_of(rig).values() if (a := actions.assigned(keys)[0])]


def playing_shot(rig: Object) -> Shot:
    """Return all that a character plays, named after its action, or after the one under layers."""
    own, faces = actions.assigned(rig)[0], face_actions(rig)
    strips = [strip for strip in sampling.nla_strips(rig) if strip.action]
    strips = [] if own and not actions.is_blended(rig) else strips
    playing = [*(strip.action for strip in strips), *([own] if own else [])] or faces
    spans = [*filter(None, [sampling.frame_range(rig)]), *(a.frame_range[:] for a in faces)]
    if not (playing and spans):
        raise PosewrightError(f"'{rig.name}' has no action to write. Assign one.")
    span = round(min(each[0] for each in spans)), round(max(each[1] for each in spans))
    events = markers.read_events(playing[0])
    if strips and events:
        timing = strips[0].action_frame_start, strips[0].scale, strips[0].frame_start
        # Markers hold only while theirs is the one motion, with any layers above it.
        alone = strips[0].repeat == 1 and not any(map(markers.read_events, playing[1:]))
        events = events.stretched(*timing) if alone else None
    return Shot(clip_name(rig, playing[0]), None, *span, sampling.scene_fps(), events)
