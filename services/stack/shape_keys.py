"""Keep a character's shape key animation in step with the motion that Time has changed.

The shape keys play a retimed copy of their action meanwhile. The copy points at the original, so
the two stay together through undo, duplicating and saving.
"""

import json
from typing import Any, cast

import bpy
import numpy as np
from bpy.types import Action, Object

from ...bridge.anim import actions, data_paths, sampling
from ...bridge.anim.actions import Track
from ...bridge.anim.channel_values import ChannelValues, Sampler, as_tracks
from ...bridge.rig.skinning import shape_keys_of
from ...core.rig import names
from ...core.steps.time.settings import TimeSettings
from ...properties.stack_types import Stack
from . import ownership
from .solve import Job, Solution

ORIGINAL = "posewright_original"  # a custom property of the copy: the action that it was made from
BEFORE = "posewright_before"  # another, as JSON: the original's slot, and each shape key's value


def retime(target: Object, stack: Stack, job: Job, solution: Solution) -> list[str]:
    """Retime the shape keys of the character's meshes as the result is, and return warnings."""
    notices, warnings = [], []
    if solution.result.timing is None or not job.recipe.settings(TimeSettings).retime_shape_keys:
        notices = put_back(target)
    else:
        for mesh, keys in shape_keys_of(target).items():
            if reason := _obstacle(keys):
                warnings.append(f"The shape keys of '{mesh}' are not retimed, as {reason}.")
            elif actions.assigned(keys)[0]:
                notices += _retime(target, keys, job, solution)
    stack.notice = notices[-1] if notices else stack.notice
    return notices + warnings


def release(target: Object) -> None:
    """Keep the retimed actions as ordinary ones, when the stack is applied."""
    for keys in shape_keys_of(target).values():
        if (copy := _retimed_copy(keys)) and not _is_shared(copy):
            _release(copy)


def put_back(target: Object) -> list[str]:
    """Return to the original actions, and name each copy that is kept for the user's work in it."""
    notices = []
    for keys in shape_keys_of(target).values():
        if (copy := _retimed_copy(keys)) is None:
            continue
        claim, shared = ownership.claim_on(copy, target), _is_shared(copy)
        if not claim and ownership.users_curves(copy, keys):
            claim = "changed keys in it"
        _play_original(keys, copy)
        if claim and not shared:
            _release(copy)
            notices.append(f"The shape key action '{copy.name}' is kept, since you {claim}.")
        elif not shared:
            bpy.data.actions.remove(copy)
    return notices


def _obstacle(keys: Any) -> str:
    """Say why these shape keys cannot be retimed, if they are animated and cannot be."""
    if sampling.nla_strips(keys):
        return "NLA strips play them. Put their keys in one action, and mute the strips"
    if (action := actions.assigned(keys)[0]) is None:
        return ""
    if keys.library or not keys.user.is_editable:
        return "the mesh is linked from a library. Make it local"
    if action.get(BEFORE) is not None and not action.get(ORIGINAL):
        return f"the action that '{action.name}' was made from has been deleted. Assign another"
    return ""


def _retimed_copy(keys: Any) -> Action | None:
    action = actions.assigned(keys)[0]
    return action if action and not action.library and action.get(ORIGINAL) else None


def _retime(target: Object, keys: Any, job: Job, solution: Solution) -> list[str]:
    """Write the retimed copy of the keys' action and play it. Say what is kept of the last one."""
    last = _retimed_copy(keys)
    shared = last is not None and _is_shared(last)
    if last:
        _play_original(keys, last)
    original, slot = actions.assigned(keys)
    assert original is not None
    tracks, notices = _retimed_tracks(keys, original, job, solution), []
    if last is None and not tracks:
        return []
    if last is None:
        copy = actions.new(original.name, keys)
    elif shared:
        copy = cast(Action, last.copy())
    else:
        claim = ownership.claim_on(last, target)
        users = ownership.users_curves(last, keys)
        edited = "changed keys in it" if ownership.overwritten(users, tracks) else ""
        copy = cast(Action, last.copy()) if claim or edited or job.fresh else last
        if copy != last:
            _release(last)
        if edited and not claim:
            ownership.rename(last, f"{last.name} Edited")
        if claim or edited:
            notices.append(
                f"The shape key action '{last.name}' is kept, since you {claim or edited}. Time "
                f"has retimed '{original.name}' again. To key the retimed action, Apply first."
            )
    values = {block.name: block.value for block in keys.key_blocks}
    copy[ORIGINAL], copy[BEFORE] = original, json.dumps({"slot": slot, "values": values})
    copy.asset_clear()
    copy.use_fake_user = False
    ownership.rename(copy, f"{original.name} Retimed")
    ownership.write(copy, keys, tracks, solution.result.motion.clip.start, solution.cyclic)
    actions.assign(keys, copy)
    keys.update_tag()
    return notices


def _retimed_tracks(keys: Any, original: Action, job: Job, solution: Solution) -> list[Track]:
    motion, keyed = solution.result.motion, actions.playing(original, keys)
    sampler = Sampler(solution.start, motion.source_frames, motion.source_cycle)
    channels = sampler.channels(keys, keyed, keyed)
    return as_tracks(_mirrored(keys, channels) if job.recipe.mirrors else channels, keyed)


def _mirrored(keys: Any, channels: ChannelValues) -> ChannelValues:
    """Swap the values of shape keys whose names differ by their side, if either one is keyed."""
    paths = {b.name: f"key_blocks{data_paths.subscript(b.name)}.value" for b in keys.key_blocks}
    return channels | {
        paths[name]: channels.get(paths[other], np.array([[keys.key_blocks[other].value]]))
        for name, other in names.partners(paths).items()
        if paths[name] in channels or paths[other] in channels
    }


def _play_original(keys: Any, copy: Action) -> None:
    """Assign the action that a copy was made from, and undo the values that only the copy keys."""
    before = json.loads(copy[BEFORE])
    record, original = ownership.record_of(copy), copy[ORIGINAL]
    actions.assign(keys, original, before["slot"])
    added = (record.curves.keys() if record else set()) - actions.playing(original, keys).keys()
    for block in keys.key_blocks:
        if block.path_from_id("value") in added:
            block.value = before["values"].get(block.name, 0.0)
    keys.update_tag()


def _is_shared(copy: Action) -> bool:
    """Tell whether something uses an action besides the shape keys that play it."""
    return copy.users > 1 + copy.use_fake_user and len(bpy.data.user_map(subset=[copy])[copy]) > 1


def _release(copy: Action) -> None:
    """Make a copy an ordinary action. It and its original both survive saving."""
    ownership.keep(copy[ORIGINAL])
    del copy[ORIGINAL], copy[BEFORE]
    ownership.unmark(copy)
    ownership.keep(copy)
