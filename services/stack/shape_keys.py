"""Key a character's shape keys: with the source's of the same name, and in step with Time.

The shape keys play a copy of their action meanwhile, or a new one if they had none. The copy points
at the original, so the two stay together through undo, duplicating and saving.
"""

import json
from typing import Any, cast

import bpy
import numpy as np
from bpy.types import Action, FCurve, Object

from ...bridge.anim import actions, data_paths, sampling
from ...bridge.anim.channel_values import ChannelValues, Sampler, as_tracks
from ...bridge.anim.extras import FACE_OF
from ...bridge.rig.skinning import shape_keys_of
from ...core.errors import listing
from ...core.retarget.namesakes import same_shape_keys
from ...core.rig import names
from ...core.steps.time.settings import TimeSettings
from ...properties.stack import stack_of
from ...properties.stack_types import Stack
from . import ownership
from .solve import Job, Solution

ORIGINAL = "posewright_original"  # a custom property of the copy: the action that it was made from
BEFORE = "posewright_before"  # another, as JSON: the original's slot, and each shape key's value


def write(target: Object, stack: Stack, job: Job, solution: Solution) -> list[str]:
    """Key the shape keys of the character's meshes to go with the result, and return warnings."""
    timed = job.recipe.settings(TimeSettings).retime_shape_keys
    retimes = timed and solution.result.timing is not None
    notices, warnings, matched = [], [], set[str]()
    for mesh, keys in shape_keys_of(target).items():
        if job.fresh:
            _leave_with_last_result(keys, job)
        pairs = _pairs(keys, solution, job.recipe.mirrors)
        matched |= {*pairs.values()}
        if not (pairs or retimes):
            notices += _put_back(target, keys)
        elif reason := _obstacle(keys, bool(pairs)):
            what = "do not take the source's" if pairs else "are not retimed"
            warnings.append(f"The shape keys of '{mesh}' {what}, as {reason}.")
        elif pairs or actions.assigned(keys)[0]:
            copied = {path: solution.face[name][:, None] for path, name in pairs.items()}
            notices += _rewrite(target, keys, job, solution, copied, retimes)
    if shape_keys_of(target) and (lost := [n for n in solution.face if n not in matched]):
        warnings.append(
            f"The source animates shape keys that '{target.name}' lacks, or drives itself: "
            f"{listing(lost, 3)}. Give its shape keys those names, or switch off Shape Keys."
        )
    stack.notice = notices[-1] if notices else stack.notice
    return notices + warnings


def _leave_with_last_result(keys: Any, job: Job) -> None:
    """Keep the face of a result that has become an ordinary action. Under a part, it plays on."""
    copy = _copy_of(keys)
    if copy and not _is_shared(copy) and json.loads(copy[BEFORE]).get("copied"):
        if not (job.part and job.part.action == copy.get(FACE_OF)):
            _play_original(keys, copy)
        _release(copy)


def _pairs(keys: Any, solution: Solution, mirrors: bool) -> dict[str, str]:
    """Return the name of the source's shape key for each of these that has one, by data path."""
    if not solution.face:
        return {}
    blocks = {b.name: b.path_from_id("value") for b in keys.key_blocks if b != keys.reference_key}
    found = same_shape_keys(list(solution.face), list(blocks))
    other = names.partners(blocks) if mirrors else {}
    driven = {c.data_path for c in keys.animation_data.drivers} if keys.animation_data else ()
    pairs = {blocks[other.get(own, own)]: name for own, name in found.items()}
    return {path: name for path, name in pairs.items() if path not in driven}


def release(target: Object) -> None:
    """Keep the shape keys' actions as ordinary ones, when the stack is applied."""
    for keys in shape_keys_of(target).values():
        if (copy := _copy_of(keys)) and not _is_shared(copy):
            _release(copy)


def put_back(target: Object) -> list[str]:
    """Return to the original actions, and name each copy that is kept for the user's work in it."""
    return [each for keys in shape_keys_of(target).values() for each in _put_back(target, keys)]


def _put_back(target: Object, keys: Any) -> list[str]:
    if (copy := _copy_of(keys)) is None:
        return []
    claim, shared = ownership.claim_on(copy, target), _is_shared(copy)
    if not claim and ownership.users_curves(copy, keys):
        claim = "changed keys in it"
    _play_original(keys, copy)
    if shared:
        return []
    if not claim:
        bpy.data.actions.remove(copy)
        return []
    _release(copy)
    copy.pop(FACE_OF, None)
    return [f"The shape key action '{copy.name}' is kept, since you {claim}."]


def _obstacle(keys: Any, gets_keys: bool) -> str:
    """Say why these shape keys cannot be keyed, if they are animated or are to be, and cannot."""
    if sampling.nla_strips(keys):
        return "NLA strips play them. Put their keys in one action, and mute the strips"
    if (action := actions.assigned(keys)[0]) is None and not gets_keys:
        return ""
    if keys.library or not keys.user.is_editable:
        return "the mesh is linked from a library. Make it local"
    if action and action.get(BEFORE) is not None and not _has_its_original(action):
        return f"the action that '{action.name}' was made from has been deleted. Assign another"
    return ""


def _has_its_original(copy: Action) -> bool:
    """Tell whether the copy still points at the action that it was made from, or had none."""
    return bool(copy.get(ORIGINAL) or json.loads(copy.get(BEFORE, "{}")).get("new"))


def _copy_of(keys: Any) -> Action | None:
    action = actions.assigned(keys)[0]
    return action if action and not action.library and _has_its_original(action) else None


def _rewrite(
    target: Object, keys: Any, job: Job, solution: Solution, copied: ChannelValues, retimes: bool
) -> list[str]:
    """Write a copy of the keys' action with the `copied` channels in it, and play it.

    Returns what is kept of the last copy.
    """
    last = _copy_of(keys)
    if last and not (copied or last.get(ORIGINAL)):
        return _put_back(target, keys)
    shared = last is not None and _is_shared(last)
    if last:
        _play_original(keys, last)
    original, slot = actions.assigned(keys)
    keyed, notices = actions.playing(original, keys) if original else {}, []
    own = _own_channels(keys, keyed, job, solution, retimes)
    tracks = as_tracks(own | copied, keyed)
    if last is None and not tracks:
        return []
    result = stack_of(target).result
    assert result is not None
    name = f"{original.name} Retimed" if original and not copied else f"{result.name} Shape Keys"
    if last is None:
        copy = actions.new(name, keys)
    elif shared:
        copy = cast(Action, last.copy())
    else:
        claim = ownership.claim_on(last, target)
        users = ownership.users_curves(last, keys)
        edited = "changed keys in it" if ownership.overwritten(users, tracks) else ""
        copy = cast(Action, last.copy()) if claim or edited or job.fresh else last
        if copy != last:
            _release(last)
            if last.get(FACE_OF) == result:
                del last[FACE_OF]
        if edited and not claim:
            ownership.rename(last, f"{last.name} Edited")
        if claim or edited:
            notices.append(
                f"The shape key action '{last.name}' is kept, since you {claim or edited}. The "
                "stack has keyed the shape keys again. To change those keys, Apply first."
            )
    values = {block.name: block.value for block in keys.key_blocks}
    before = {"slot": slot, "values": values, "new": original is None, "copied": bool(copied)}
    copy[BEFORE] = json.dumps(before)
    copy[FACE_OF] = result
    if original:
        copy[ORIGINAL] = original
    copy.asset_clear()
    copy.use_fake_user = False
    ownership.rename(copy, name)
    ownership.write(copy, keys, tracks, solution.result.motion.clip.start, solution.cyclic)
    actions.assign(keys, copy)
    keys.update_tag()
    return notices


def _own_channels(
    keys: Any, keyed: dict[str, list[FCurve]], job: Job, solution: Solution, retimes: bool
) -> ChannelValues:
    """Sample the shape keys' own curves on the result's frames."""
    motion = solution.result.motion
    if not retimes:
        return Sampler(0, motion.frames.astype(float)).channels(keys, keyed, keyed)
    sampler = Sampler(solution.start, motion.source_frames, motion.source_cycle)
    channels = sampler.channels(keys, keyed, keyed)
    return _mirrored(keys, channels) if job.recipe.mirrors else channels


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
    record, original = ownership.record_of(copy), copy.get(ORIGINAL)
    actions.assign(keys, original, before["slot"])
    keyed = actions.playing(original, keys) if original else {}
    added = (record.curves.keys() if record else set()) - keyed.keys()
    for block in keys.key_blocks:
        if block.path_from_id("value") in added:
            block.value = before["values"].get(block.name, 0.0)
    keys.update_tag()


def _is_shared(copy: Action) -> bool:
    """Tell whether something uses an action besides the shape keys that play it."""
    return copy.users > 1 + copy.use_fake_user and len(bpy.data.user_map(subset=[copy])[copy]) > 1


def _release(copy: Action) -> None:
    """Make a copy an ordinary action. It and its original both survive saving."""
    ownership.keep(copy.pop(ORIGINAL, None))
    del copy[BEFORE]
    ownership.unmark(copy)
    ownership.keep(copy)
