"""Fill and mirror chains from the viewport, find what is wrong with one, and pose offsets."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.anim import actions, pose_state, sampling
from ...bridge.controls.rig_reader import read_anatomy, read_rig
from ...bridge.rig import armature, bone_selection
from ...bridge.scene.temp_scene import overridden
from ...bridge.system import bulk
from ...core.anim.clip import Clip
from ...core.anim.skeleton import Skeleton
from ...core.controls import rigify
from ...core.controls.rig import ControlRig
from ...core.errors import PosewrightError, listing
from ...core.math import affine, quat
from ...core.math.vec import Array
from ...core.rig import names
from ...core.rig.body.exported import rejoined
from ...core.rig.body.hierarchy import with_strays_attached
from ...core.rig.mirror import find_mirror
from ...core.settings import ChainSettings
from ...properties import declared
from ...properties.matching_store import plays_matching, read_outcome
from ...properties.recipe import read_recipe
from ...properties.sequence_store import plays_sequence, read_layout
from ...properties.stack_json import read_controls
from ...properties.stack_types import ChainItem, Stack
from ...properties.updates import suppress_updates
from ..follow import handlers
from ..layers.layout import layout_of
from .bake import editable_stack
from .edit import active_item, source_frame
from .lifecycle import on_setting_changed, update_stack

SIDES = ("source", "target")
MIN_POSED = np.radians(0.2)  # a bone that differs from its keys by less was not posed
MAX_MISSED = np.radians(5)  # a bone further than this from where it was posed is warned of


def rig_of(stack: Stack, side: str) -> Object | None:
    """Return the armature whose bones the "source" or the "target" side of a chain names.

    In a sequence, the source is the selected clip's armature if the chains fit that, or else the
    first one that they fit.
    """
    if side == "target":
        return stack.id_data
    if plays_matching(stack):
        return next((each.armature for each in stack.matching.sources if each.armature), None)
    if not plays_sequence(stack):
        return stack.source
    clips, active = list(stack.sequence.clips), stack.sequence.active_clip
    rigs = dict.fromkeys(c.armature for c in (*clips[active : active + 1], *clips) if c.armature)
    named = [chain.source_first for chain in stack.chains]
    return max(rigs, key=lambda rig: sum(map(rig.data.bones.__contains__, named)), default=None)


def ends_of(chain: ChainItem, side: str) -> tuple[str, str]:
    """Return the first and last bone on one side of a chain."""
    first = getattr(chain, f"{side}_first")
    return first, getattr(chain, f"{side}_last") or first


def chain_faults(stack: Stack, chain: ChainItem) -> dict[str, str]:
    """Say what is wrong with a chain, by the name of the field. It is quick enough for drawing.

    Names are checked here. Faults that take the whole body to find are read from the stack's error.
    """
    if not stack.chains_edited:  # the list only shows what the last run found
        return {}
    faults = {}
    for side in SIDES:
        rig = rig_of(stack, side)
        if not ends_of(chain, side)[0]:
            faults[f"{side}_first"] = "Pick a first bone. Until then, this chain does nothing."
        for field in (f"{side}_first", f"{side}_last"):
            if rig and (bone := getattr(chain, field)) and bone not in rig.data.bones:
                faults[field] = f"'{rig.name}' has no bone '{bone}'. Pick one of its bones."
    return faults or dict.fromkeys(_fields_in_error(stack, chain), stack.error)


def _fields_in_error(stack: Stack, chain: ChainItem) -> list[str]:
    """List the fields of a chain that the stack's error names."""
    error, quoted = stack.error, f"'{chain.name}'"
    if f"chains are named {quoted}" in error:
        return ["name"]
    if f"Chains {quoted} and " in error or f" and {quoted} both drive" in error:
        side, said = "target", error.partition("both drive")[2]
    elif f"Chain {quoted}" in error:
        said = error.partition(f"Chain {quoted}")[2].partition("Did you mean")[0]
        side = "target" if f"'{stack.id_data.name}'" in said else "source"
    else:
        return []
    fields = [f"{side}_first", f"{side}_last"]
    return [field for field in fields if f"'{getattr(chain, field)}'" in said] or fields


def _selected_chain(stack: Stack) -> ChainItem:
    chain: ChainItem | None = active_item(stack, "chain")
    if chain is None:
        raise PosewrightError("No chain is selected. Select one in the list, or add one.")
    return chain


def _body(stack: Stack, side: str) -> tuple[Object, Skeleton, ControlRig | None]:
    """Return one side's armature, the skeleton in which its chains run, and any control rig."""
    rig = armature.require_armature(rig_of(stack, side), side.replace("target", "character"))
    whole = armature.read_skeleton(rig, skin=side == "target")
    controls = None
    if side == "target" or rigify.find_anatomy(whole) or read_anatomy(rig, whole):
        given = read_controls(stack) if side == "target" else None
        controls = read_rig(rig, whole, np.array(rig.matrix_world), given=given)
    return rig, controls.skeleton if controls else whole, controls


def fill_from_selection(target: Object, side: str) -> None:
    """Run one side of the selected chain from the highest selected bone down to the lowest.

    A control stands for the bone of the body that it rotates.
    """
    stack = editable_stack(target)
    chain, (rig, skeleton, controls) = _selected_chain(stack), _body(stack, side)
    if not (selected := bone_selection.selected_bones(rig)):
        raise PosewrightError(f"No bone of '{rig.name}' is selected. Select some in Pose Mode.")
    index = {name: bone for bone, name in enumerate(skeleton.names)}
    if controls:
        whole = controls.mechanism.skeleton.names
        led = {whole[b]: e.rotation.leader for b, e in controls.controls.items() if e.rotation}
        index = led | index
    if not (bones := {index[name] for name in selected if name in index}):
        raise PosewrightError(
            f"The body of '{rig.name}' does not include {listing(selected, 3)}. "
            "Select its deforming bones."
        )
    joined = found[0] if (found := rejoined(skeleton)) else with_strays_attached(skeleton)
    first, *_, last = sorted([*bones, *bones], key=lambda bone: len(joined.above(bone)))
    if stray := bones - set(joined.path(first, last) or (last,)):
        raise PosewrightError(
            f"The selected bones of '{rig.name}' are not in one line: '{joined.names[last]}' is "
            f"not below {listing(joined.names[bone] for bone in sorted(stray))}. "
            "Select the first and the last bone of one chain."
        )
    # Only the second edit updates the result, as the chain is not whole between the two.
    with suppress_updates():
        setattr(chain, f"{side}_first", joined.names[first])
    setattr(chain, f"{side}_last", joined.names[last])


def mirror_chain(target: Object) -> str:
    """Copy the selected chain to the other side of both rigs, and return the copy's name.

    The copy replaces the chain that has the opposite name, or that starts on the opposite bone.
    """
    stack = editable_stack(target)
    chain = _selected_chain(stack)
    if faults := chain_faults(stack, chain):
        raise PosewrightError(f"Mend chain '{chain.name}' first. {next(iter(faults.values()))}")
    ends = {side: _opposite_bones(_body(stack, side)[1], ends_of(chain, side)) for side in SIDES}
    if ends["target"] == ends_of(chain, "target"):
        raise PosewrightError(
            f"Chain '{chain.name}' is in the middle of the body, so it has no other side. "
            "Select a chain on the left or the right."
        )
    opposite, settings = names.opposite(chain.name), declared.read(ChainSettings, chain)
    name = opposite if opposite != chain.name else f"{chain.name} mirrored"
    starting = (each for each in stack.chains if each.target_first == ends["target"][0])
    with suppress_updates():
        other = stack.chains.get(name) or next(starting, None) or stack.chains.add()
        other.name = name = other.name or name
        other.source_first, other.source_last = ends["source"]
        other.target_first, other.target_last = ends["target"]
        declared.write(settings, other)
    stack.chains_edited = True
    stack.active_chain = [each.name for each in stack.chains].index(name)
    on_setting_changed(target)
    return name


def toggle_part_chain(target: Object, name: str) -> None:
    """Add a chain to those that make the retargeted part, or take it out."""
    chosen = editable_stack(target).part_chains
    if name in chosen:
        chosen.remove([each.name for each in chosen].index(name))
    else:
        chosen.add().name = name
    on_setting_changed(target)


def _opposite_bones(skeleton: Skeleton, ends: tuple[str, str]) -> tuple[str, str]:
    partners = find_mirror(skeleton).partners
    first, last = (partners[skeleton.index(name)] for name in ends)
    if min(first, last) < 0:
        raise PosewrightError(
            f"'{ends[first >= 0]}' has no bone opposite it in '{skeleton.name}'. "
            "Pick the other side's bones by hand."
        )
    return skeleton.names[first], skeleton.names[last]


def offsets_from_pose(target: Object) -> tuple[list[str], list[str]]:
    """Add to the offsets how the user has rotated bones away from the result, on this frame.

    Bones that the result does not key count if they are selected. Returns the names of the bones
    that changed, and warnings.
    """
    stack = editable_stack(target)
    if _is_mirrored(stack, bpy.context.scene.frame_current):
        raise PosewrightError(
            "This frame is mirrored, and offsets are added before that, so the turn would show on "
            "the other side. Switch Mirror off while you pose the bone, or key it on a layer."
        )
    _, body, controls = _body(stack, "target")
    whole = armature.read_skeleton(target, skin=False)
    shown = list(controls.anatomy.shown_by if controls else range(len(whole)))
    posed = _pose_now(target, whole)[shown]
    before = {bone.name: pose_state.capture(bone) for bone in target.pose.bones}
    rows = [(each.bone, each.rotation[:]) for each in stack.offsets]
    try:
        _rest_selected_unkeyed(target, stack)
        keyed = _keyed_pose(target, whole).rotations[0, shown]
        changes = _changes(body, keyed, posed)
        if not changes:
            raise PosewrightError(
                f"No bone of '{target.name}' differs from the result. Rotate one in Pose Mode "
                "without keying it, and stay on that frame."
            )
        with _layers_muted(target, stack):
            layered = _changes(body, _keyed_pose(target, whole).rotations[0, shown], keyed)
        for name, change in changes.items():
            layer = layered.get(name, quat.IDENTITY)  # which turns the bone after its offset does
            _add_to_offset(stack, name, quat.mul(quat.mul(layer, change), quat.inverse(layer)))
        update_stack(target)
    except PosewrightError:
        for name, state in before.items():
            pose_state.restore(target.pose.bones[name], state)
        _write_offsets(stack, rows)
        raise
    missed = _changes(body, _keyed_pose(target, whole).rotations[0, shown], posed, MAX_MISSED)
    held = [name for name in changes if name in missed]
    warning = (
        f"Foot IK, a pin or a hand setting holds {listing(held, 3)}, so the offset shows only in "
        "part. Lower that setting, or key the change on a layer."
    )
    return list(changes), [warning] if held else []


def _is_mirrored(stack: Stack, frame: int) -> bool:
    """Tell whether this frame of the result shows the retarget with left and right swapped."""
    layout, at = read_layout(stack), source_frame(stack, frame)
    if plays_matching(stack):
        return any(
            each.mirrored and each.start <= frame < each.end for each in read_outcome(stack).played
        )
    spans = layout.spans if plays_sequence(stack) else ()
    playing = [*spans[:1], *(span for span in spans if span.start <= at)]
    return read_recipe(stack).mirrors != bool(playing and layout.clips[playing[-1].clip].mirror)


@contextmanager
def _layers_muted(target: Object, stack: Stack) -> Iterator[None]:
    with ExitStack() as undo:
        if layout := layout_of(target, stack.result):
            undo.enter_context(overridden(target.animation_data, "action_influence", 0.0))
            for track in filter(None, (*layout.tracks, layout.hold)):
                undo.enter_context(overridden(track, "mute", True))
        yield


def _pose_now(target: Object, whole: Skeleton) -> Array:
    """Return each bone's world rotation from rest, (B, 4), with any posing that is not keyed."""
    bpy.context.view_layer.update()
    order = [target.pose.bones.find(name) for name in whole.names]
    poses = np.array(target.matrix_world) @ bulk.read_matrices(target.pose.bones, "matrix")[order]
    return quat.mul(affine.rotation_of(poses), quat.inverse(whole.orientations))


def _keyed_pose(target: Object, whole: Skeleton) -> Clip:
    with handlers.paused():
        return sampling.read_frames(target, whole, np.array([bpy.context.scene.frame_current]))


def _rest_selected_unkeyed(target: Object, stack: Stack) -> None:
    """Clear the rotation of selected bones that nothing keys, since all of it becomes an offset."""
    playing = (stack.result, actions.assigned(target)[0])
    keyed = {path for action in playing if action for path in actions.playing(action, target)}
    for name in bone_selection.selected_bones(target):
        bone = target.pose.bones[name]
        paths = [bone.path_from_id(each) for each in pose_state.REST if each.startswith("rotation")]
        if keyed.isdisjoint(paths):
            pose_state.rest_channels(target, paths)


def _changes(
    body: Skeleton, keyed: Array, posed: Array, least: float = MIN_POSED
) -> dict[str, Array]:
    """Return the rotation, in its own axes, of each bone that is posed apart from its parent.

    `keyed` and `posed` are (B, 4) world rotations from rest.
    """
    moved = np.vstack([quat.mul(posed, quat.inverse(keyed)), quat.IDENTITY])  # -1 is the world
    carried = quat.mul(moved[body.parent_array], keyed)
    at_rest = quat.mul(quat.inverse(carried), posed)
    own = quat.mul(quat.mul(quat.inverse(body.orientations), at_rest), body.orientations)
    return {body.names[bone]: own[bone] for bone in np.flatnonzero(quat.angle(own) > least)}


def _add_to_offset(stack: Stack, bone: str, change: Array) -> None:
    rows = [row for row, each in enumerate(stack.offsets) if each.bone == bone]
    with suppress_updates():
        item = stack.offsets[rows[-1]] if rows else stack.offsets.add()
        total = quat.mul(quat.from_euler(np.array(item.rotation), "XYZ"), change)
        item.bone, item.rotation = bone, tuple(quat.to_euler(total, "XYZ"))
    stack.active_offset = rows[-1] if rows else len(stack.offsets) - 1


def _write_offsets(stack: Stack, rows: list[tuple[str, tuple[float, float, float]]]) -> None:
    stack.offsets.clear()
    with suppress_updates():
        for bone, rotation in rows:
            item = stack.offsets.add()
            item.bone, item.rotation = bone, rotation
