"""Read the motion of a sequence's clips. Each is read again only when its keys have changed."""

from collections.abc import Sequence
from dataclasses import replace

import bpy
from bpy.types import Action, Object

from ...bridge.anim import actions, data_paths, own_action, sampling
from ...bridge.controls.control_keys import read_own_controls
from ...bridge.rig.armature import require_armature
from ...bridge.system.cache import Cache
from ...bridge.system.fingerprint import Fingerprint
from ...bridge.system.progress import progress_bar
from ...core import limits
from ...core.anim.clip import Clip
from ...core.controls.rigify import body_clip
from ...core.errors import PosewrightError, listing
from ...core.stack.recipe import Recipe
from ...properties.sequence_store import Entry
from ...properties.stack_types import Stack
from ..stack import previous_state
from ..stack.own_source import refuse_own_result
from ..stack.source_clip import read_source, recorded_fps
from .changes import Pair, digest_of
from .source import KEPT_CHARACTERS, Reading, SequenceInput, clip_label

_readings: Cache[dict[str, Reading]] = Cache(KEPT_CHARACTERS)  # those of each one's last run


def forget_readings() -> None:
    """Have the clips read again, for what their keys do not tell, such as a constraint's target."""
    _readings.forget()


def read_sequence(
    target: Object, stack: Stack, entries: Sequence[Entry], start: int, recipe: Recipe
) -> SequenceInput:
    """Read each clip, or raise an error that names the one that cannot be read."""
    if not entries:
        raise PosewrightError(f"The sequence on '{target.name}' has no clips. Add one.")
    limits.check_sequence_clips(len(entries))
    kept, readings = _readings.get(target.session_uid, dict), []
    digests: dict[Pair, str] = {}
    keys: dict[Pair, str] = {}
    for index, entry in enumerate(entries):
        try:
            pair = _checked(entry, stack)
            if pair not in keys:
                digests[pair] = digest_of(*pair)
                keys[pair] = digests[pair] + _setting(target, stack, pair, recipe)
            if keys[pair] not in kept:
                kept[keys[pair]] = read_action(target, stack, *pair, recipe)
        except PosewrightError as error:
            raise PosewrightError(f"{clip_label(index, entry)}: {error}") from None
        readings.append(kept[keys[pair]])
    for stale in kept.keys() - set(keys.values()):
        del kept[stale]
    return SequenceInput(entries, readings, start, sampling.scene_fps(), digests)


def _checked(entry: Entry, stack: Stack) -> Pair:
    if entry.action is None:
        raise PosewrightError("It has no action. Pick one, or remove the clip.")
    if entry.armature is None:
        raise PosewrightError("Its armature has been deleted. Pick another, or remove the clip.")
    refuse_own_result(entry.action, stack)
    return require_armature(entry.armature, "source"), entry.action


def _setting(target: Object, stack: Stack, pair: Pair, recipe: Recipe) -> str:
    """Hash what decides how an action is read, apart from its keys."""
    armature, action = pair
    key = Fingerprint(armature.session_uid, armature.name, action.session_uid, recorded_fps(*pair))
    if armature == target:
        key.add(
            previous_state.resting_world(target, stack), recipe.control, recipe.bone_map.controls
        )
    return str(key)


def read_action(
    target: Object, stack: Stack, armature: Object, action: Action, recipe: Recipe
) -> Reading:
    """Read an action of another armature, or of the character itself, at its own rate."""
    own, posing, carried = armature == target, frozenset[str](), frozenset[str]()
    if own:
        clip, posing = _read_own(target, stack, action, recipe)
        if not posing:  # the keys of a hinged bone would not turn with its clip
            carried = frozenset(b.name for b in target.data.bones if b.use_inherit_rotation)
    else:
        clip = read_source(armature, target, action)
    clip = replace(clip, fps=recorded_fps(armature, action))
    digest, warnings = Fingerprint(clip, sorted(carried)), _missing_bones(armature, action)
    return Reading(clip, str(digest), own, warnings, posing, carried)


def _read_own(
    target: Object, stack: Stack, action: Action, recipe: Recipe
) -> tuple[Clip, frozenset[str]]:
    """Return the motion of the character's body, and on a control rig the bones that pose it."""
    bpy.context.view_layer.update()
    as_keyed = replace(recipe.control, controls="AUTO")
    with previous_state.set_aside(target, stack, False), progress_bar() as progress:
        own = own_action.read_own(target, action, progress)
        on_controls = read_own_controls(own, as_keyed, recipe.bone_map.controls)
    if on_controls is None:
        return body_clip(own.clip), frozenset()
    rig = on_controls.rig
    posing = rig.select(rig.skeleton.names).fresh | rig.controls.keys()
    return on_controls.clip, frozenset(own.clip.skeleton.names[bone] for bone in posing)


def _missing_bones(armature: Object, action: Action) -> list[str]:
    paths = {curve.data_path for curve in actions.curves(action, armature)}
    keyed = {channel[0] for channel in map(data_paths.bone_channel, paths) if channel}
    if not (missing := sorted(keyed - set(armature.data.bones.keys()))):
        return []
    return [
        f"It keys {listing(missing, 3)}, which '{armature.name}' lacks. Check that the action was "
        "made for that armature."
    ]
