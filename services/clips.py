"""Bring a clip's file into the open scene, to be the source of a character's motion."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import bpy
from bpy.types import Action, Object

from ..bridge.anim import actions, sampling
from ..bridge.controls.rig_reader import read_rig
from ..bridge.rig import armature as armatures
from ..bridge.scene import stand
from ..core.anim.clip import Clip
from ..core.anim.skeleton import Skeleton
from ..core.cleanup.settings import CleanUpSettings
from ..core.errors import PosewrightError, listing
from ..core.retarget.beside import placement_beside
from ..core.retarget.chains import BoneMap
from ..core.retarget.solve import match_bodies
from ..properties import overrides
from ..properties import recipe as stored
from ..properties.stack import CLIP_FILE
from ..properties.stack_types import Stack
from ..properties.updates import set_undoably, suppress_updates
from . import selection
from .clip_import import LoadedClip, import_clip, name_among, rate_warnings
from .stack import previous_state, source_clip
from .stack.bake import editable_stack
from .stack.lifecycle import on_setting_changed, start_retarget
from .stack.ownership import MARK
from .stack.report import Report
from .stack.source_clip import RECORDED_FPS


def load_clip(
    target: Object, path: Path, action: str | None, armature: str | None, show: bool
) -> Report:
    """Import a file, stand it beside the character, and retarget it from where that stands.

    The stack keeps its other settings and its steps. A failure changes nothing.
    """
    stack = editable_stack(target)
    earlier = stack.source
    with ExitStack() as undo:
        loaded = import_clip(path, target, armature)
        undo.callback(loaded.added.remove)
        with selection.blaming(path):
            chosen = _pick_action(loaded, action)
            overrides.adopt(target)
            undo.callback(stored.write_contacts, stack, stored.read_contacts(stack))
            set_undoably(undo, stack, source=loaded.armature, source_action=chosen)
            set_undoably(
                undo, stack, contacts_edited=False, touches_edited=False, contact_stretch=1.0
            )
            set_undoably(undo, stack.retarget, start_at_character=True)
            warnings = _stand_beside(target, stack, loaded, undo)
            report = start_retarget(target)
        undo.pop_all()
    if earlier and stand.stand_of(earlier) and not characters_of(earlier):
        stand.set_shown(earlier, False)  # or the two would be in one place
    stand.set_shown(loaded.armature, show)
    warnings += loaded.added.warnings + rate_warnings(path, loaded.added.fps)
    return replace(report, warnings=warnings + report.warnings)


def _pick_action(loaded: LoadedClip, name: str | None) -> Action | None:
    """Return the action to retarget, or None if only the NLA or constraints tell the motion."""
    rig = loaded.armature
    chosen = selection.pick_action(rig, name_among(loaded.actions, name), loaded.actions)
    if chosen is None and not sampling.nla_strips(rig):
        chosen = actions.assigned(rig)[0]
    if chosen is None and not (loaded.added.actions and sampling.frame_range(rig)):
        raise PosewrightError("It has no motion. Load a file with an animation.")
    return chosen


def _stand_beside(target: Object, stack: Stack, loaded: LoadedClip, undo: ExitStack) -> list[str]:
    """Fit the stack's chains to the loaded source, put that on a stand, and return warnings."""
    source, action, recipe = loaded.armature, stack.source_action, stored.read_recipe(stack)
    clip = source_clip.read_source(source, target, action)
    clip = replace(clip, fps=source_clip.recorded_fps(source, action))
    world = previous_state.resting_world(target, stack)
    whole = armatures.read_skeleton(target, world)
    controls = read_rig(target, whole, world, recipe.control, recipe.bone_map.controls)
    rig = controls.skeleton if controls else whole
    warnings = _refit_chains(stack, clip, rig, undo) if stack.chains_edited else []
    # The floor of a rough capture is found more exactly once its jitter is gone.
    mending = CleanUpSettings(clean_up=True)
    options = replace(stored.read_recipe(stack).retarget_options, clean_up=mending)
    analysed, character, _ = match_bodies(clip, rig, options)

    shapes = {bone.custom_shape for bone in source.pose.bones}
    objects = [e for e in loaded.added.data - shapes if isinstance(e, Object) and not e.library]
    matrix = placement_beside(analysed, character)
    home = next(c for c in bpy.context.scene.collection.children if c in source.users_collection)
    loaded.added.data.add(stand.put_on_stand(objects, home, matrix))
    if action:
        actions.assign(source, None)
        source.animation_data.use_nla = True
        for track in source.animation_data.nla_tracks:
            track.mute, track.is_solo = True, False
    return warnings


def _refit_chains(stack: Stack, clip: Clip, rig: Skeleton, undo: ExitStack) -> list[str]:
    """Find the source's side of edited chains again if it names bones that the clip lacks.

    The character's side and the settings stay. Returns warnings.
    """
    names = {"", *clip.skeleton.names}
    stale = [each for each in stack.chains if not names >= {each.source_first, each.source_last}]
    if not stale:
        return []
    options = replace(stored.read_recipe(stack), bone_map=BoneMap()).retarget_options
    found = {chain.name: chain.source for chain in match_bodies(clip, rig, options)[2]}
    for chain in stale:
        first, last = found.get(chain.name, ("", ""))
        set_undoably(undo, chain, source_first=first, source_last=last)
    warning = (
        f"The edited chains named bones that '{clip.skeleton.name}' lacks, so their source bones "
        "were found again."
    )
    if empty := [chain.name for chain in stale if not chain.source_first]:
        warning += f" None were found for {listing(empty)}: pick them under Chains."
    return [warning]


def characters_of(source: Object) -> list[Object]:
    """List the armatures of the scene whose source this is."""
    return [each for each in selection.armatures() if each.posewright.source == source]  # type: ignore[attr-defined]


def source_actions(source: Object) -> list[Action]:
    """List the actions that came in the source's file, or else all that fit it but results."""
    if mark := source.get(CLIP_FILE):
        return [action for action in bpy.data.actions if action.get(CLIP_FILE) == mark]
    return [each for each in selection.actions_for(source) if not each.get(MARK)]


def step_action(target: Object, step: int) -> Action:
    """Switch to the source's action that is this many places on in the list, and return it."""
    stack = editable_stack(target)
    source = armatures.require_armature(stack.source, "source")
    if not (known := source_actions(source)):
        raise PosewrightError(f"'{source.name}' has no actions. Load a clip, or key its bones.")
    now = stack.source_action or actions.assigned(source)[0]
    chosen = known[(known.index(now) + step) % len(known) if now in known else 0]
    stack.source_action = chosen
    source_clip.play_in_step(stack, source, chosen)
    return chosen


def set_source_rate(target: Object, fps: float) -> None:
    """Note the rate at which the source's motion was recorded, and update the result."""
    stack = editable_stack(target)
    source = armatures.require_armature(stack.source, "source")
    owner = stack.source_action or actions.assigned(source)[0]
    if owner is None and (strip := stand.timed_strip(source)):
        owner, fps = strip.action, fps / strip.scale
    if (noted := owner or source).library:
        raise PosewrightError(
            f"'{noted.name}' is linked from a library, so its rate cannot be set. Make it local."
        )
    noted[RECORDED_FPS] = fps
    with suppress_updates():
        stack.resample = True
    on_setting_changed(target)


def use_frame_as_reference(target: Object, frame: int) -> None:
    """Make the source's pose on this frame of the scene the one that matches the rest pose."""
    stack = editable_stack(target)
    source = armatures.require_armature(stack.source, "source")
    settings = stack.retarget
    settings.reference_frame = source_clip.shown_frame(source, stack.source_action, frame)  # type: ignore[misc]
