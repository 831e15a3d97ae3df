"""Hold Contacts: keep feet and pinned hands in place while layers move the body.

Blender plays the rig with and without the layers' keys on the trunk. The limbs are bent to make up
the difference, and the bend is keyed in a Combine strip just above the result.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import bpy
import numpy as np
from bpy.types import Action, FCurve, Object

from ...bridge.anim import actions, data_paths, nla, sampling
from ...bridge.anim.actions import Track
from ...bridge.anim.own_action import OwnAction
from ...bridge.controls.control_keys import read_own_controls
from ...bridge.controls.corrections import correction_tracks
from ...bridge.rig import armature
from ...bridge.rig.lean_copy import lean_copy, with_inputs
from ...bridge.scene import changes
from ...bridge.scene.temp_scene import overridden
from ...bridge.system.fingerprint import Fingerprint
from ...bridge.system.progress import progress_bar
from ...core.anim.clip import Clip
from ...core.controls.settings import ControlSettings
from ...core.ik.hold import HeldLimb, hold_limbs
from ...core.math.vec import Array
from ...properties.stack_json import StoredLimb, read_controls, read_limbs, read_report, read_trace
from ...properties.stack_types import Stack
from ..stack import ownership, result_action
from . import limbs
from .doubts import whole_clip_warning
from .layout import HOLD_MARK, HOLD_TRACK, Layout, at_defaults

UNMOVED = 1e-3  # leg lengths; feet that a layer moves less, as on IK controls, hold by themselves
MISSED = 0.01  # leg lengths from its contact, beyond which a foot is seen to slide or float
PROBES = 8  # frames that are played to see whether feet move


def is_stale(target: Object, stack: Stack) -> bool:
    """Tell whether the layers have changed since the contacts were last held."""
    layout = result_action.layers_of(target, stack)
    now = _fingerprint(stack, layout) if layout else ""
    # Undo can take back either of the two and leave the other.
    made_for = layout.holding[HOLD_MARK] if layout and layout.holding else now
    return not now == made_for == stack.layer_fingerprint


def update(target: Object, stack: Stack) -> list[str]:
    """Bring the strip that holds the contacts up to date, and return warnings."""
    layout, warning = result_action.layers_of(target, stack), ""
    stack.layer_fingerprint = _fingerprint(stack, layout) if layout else ""
    if layout and stack.hold_contacts and (moving := _trunk_curves(stack, layout)):
        warning = _hold(stack, layout, moving)
    elif layout:
        drop(layout)
    if layout:
        warning = whole_clip_warning(layout, read_limbs(stack)) or warning
    stack.layer_warning = warning
    return [warning] if warning else []


def drop(layout: Layout) -> None:
    """Remove the strip that holds the contacts, if there is one."""
    if layout.hold is None or (action := layout.holding) is None:
        return
    layout.rig.animation_data.nla_tracks.remove(layout.hold)
    if ownership.claim_on(action, layout.rig) or ownership.users_curves(action, layout.rig):
        release(action)
    elif not bpy.data.user_map(subset=[action])[action]:
        bpy.data.actions.remove(action)


def release(action: Action) -> None:
    """Make the action that held contacts an ordinary one."""
    action.pop(HOLD_MARK, None)
    ownership.unmark(action)
    ownership.keep(action)


def _fingerprint(stack: Stack, layout: Layout) -> str:
    """Hash all that the hold depends on. Keys on the head or the fingers are none of it."""
    if not (moving := _trunk_curves(stack, layout)):
        return ""
    data, result = layout.rig.animation_data, layout.result
    digest = Fingerprint(result.get(ownership.RECORD), stack.trace, *limbs.pins_of(stack))
    digest.add(
        stack.hold_contacts, data.action_influence, data.action_blend_type, _frames(layout, moving)
    )
    for strip in (layout.strip, *layout.strips):
        changes.add_strip(digest, strip)
    own = {name for limb in limbs.limbs_in_contact(stack) for name in limb.controls}
    changes.add_curves(digest, [*moving, *_curves_on(layout, own)])
    return str(digest)


def _trunk_curves(stack: Stack, layout: Layout) -> list[FCurve]:
    """List the layers' curves that move a limb that has contacts, by moving the body."""
    return _curves_on(layout, {n for limb in limbs.limbs_in_contact(stack) for n in limb.trunk})


def _curves_on(layout: Layout, bones: set[str]) -> list[FCurve]:
    paths = ((curve, data_paths.split_bone_path(curve.data_path)) for curve in layout.curves())
    return [curve for curve, path in paths if path and path[0] in bones]


def _frames(layout: Layout, moving: Sequence[FCurve]) -> Array:
    """Return the result's frames in the scene, and any others of the scene that layers key."""
    scene, covered = bpy.context.scene, nla.scene_frames(layout.strip)
    keyed = np.clip([curve.range()[:] for curve in moving], scene.frame_start, scene.frame_end)
    return np.arange(min(covered[0], keyed.min() // 1), max(covered[-1], keyed.max()) + 1)


def _hold(stack: Stack, layout: Layout, moving: list[FCurve]) -> str:
    """Key the hold if any is needed, and return a warning if the contacts still miss."""
    rig, frames, report = layout.rig, _frames(layout, moving), read_report(stack)
    assert report is not None
    world = np.array(report["world"])
    whole = armature.read_skeleton(rig, world)
    timing = limbs.timing(stack, layout, frames, sampling.scene_fps())
    stored = [each for each in limbs.limbs_in_contact(stack) if timing[each.name][1].any()]
    stored = [each for each in stored if set(each.bones) <= set(whole.names)]
    held = [limbs.held_limb(each, whole, *timing[each.name]) for each in stored]
    size = trace.size if (trace := read_trace(stack)) else 1.0

    keys = np.concatenate([actions.keys_of(curve)[:, 0] for curve in moving])
    keyed = np.unique(np.searchsorted(frames, keys).clip(max=len(frames) - 1))
    probes = np.union1d(_spread(keyed), _spread(np.arange(len(frames))))
    needed = with_inputs(rig, (n for each in stored for n in (*each.bones, *each.controls)))
    lean = whole.subset(sorted(map(whole.index, needed)))
    with lean_copy(rig, needed, layout.result) as copy, progress_bar() as progress:
        if layout.hold:
            copy.animation_data.nla_tracks[layout.hold.name].mute = True

        def played(on: Array, without: Sequence[FCurve] = ()) -> Clip:
            with _muted(copy, without):
                return sampling.read_frames(copy, lean, on, world).widened(whole)

        free, moved = played(frames[probes], moving), played(frames[probes])
        if not (still := all(limb.gap(free, moved).max() < UNMOVED * size for limb in held)):
            free = played(frames, moving)
            progress(0.5)
            moved = played(frames)
    if still:
        drop(layout)
        return ""

    own = OwnAction(rig, moved, world, None, actions.playing(layout.result, rig))
    controls = read_own_controls(own, ControlSettings(), read_controls(stack))
    body, free_body = (controls.rig.anatomy.clip(c) if controls else c for c in (moved, free))
    on_body = [limbs.held_limb(each, body.skeleton, *timing[each.name]) for each in stored]
    solved = hold_limbs(free_body, body, on_body)
    bones = [name for each in stored for name in each.bones]
    result_frames = nla.action_frames(layout.strip, frames)
    tracks = correction_tracks(own, controls, solved, bones, result_frames)
    _write(stack, layout, tracks, int(frames[0]))

    # What Blender plays counts, on the frames that are hardest to reach and on some others.
    gaps = np.array([limb.gap(free_body, solved) * limb.touching for limb in on_body]) / size
    probes = np.union1d(probes, gaps.argmax(axis=1))
    shown = sampling.read_frames(rig, whole, frames[probes], world)
    gaps[:, probes] = [h.gap(free.take(probes), shown) * h.touching[probes] / size for h in held]
    return _warning(stored, held, gaps, frames)


def _spread(rows: Array) -> Array:
    return rows[np.linspace(0, len(rows) - 1, PROBES).round().astype(int)]


@contextmanager
def _muted(rig: Object, curves: Sequence[FCurve]) -> Iterator[None]:
    """Play the rig without these curves meanwhile."""
    with ExitStack() as undo:
        undo.enter_context(at_defaults(rig, curves))
        for curve in curves:
            undo.enter_context(overridden(curve, "mute", True))
        yield


def _write(stack: Stack, layout: Layout, tracks: list[Track], start: int) -> None:
    rig = layout.rig
    drop(layout)
    action = actions.new(f"{rig.name} Contacts", rig)
    ownership.write(action, rig, tracks, start)
    action[HOLD_MARK] = stack.layer_fingerprint
    track = nla.add_strip(rig, action, HOLD_TRACK, above=layout.base)
    track.strips[0].blend_type, track.strips[0].select = "COMBINE", False
    track.lock = True


def _warning(stored: list[StoredLimb], held: list[HeldLimb], gaps: Array, frames: Array) -> str:
    """Say where contacts miss. `gaps` is (limbs, F), in leg lengths."""
    if not len(missed := frames[(gaps > MISSED).any(axis=0)]):
        return ""
    limb, row = np.unravel_index(gaps.argmax(), gaps.shape)
    end = "foot" if held[limb].limb.kind == "leg" else "hand"
    return (
        f"Under the layers, contacts miss between frames {missed[0]:.0f} and {missed[-1]:.0f}. At "
        f"worst the {end} of '{stored[limb].name}' is off by {100 * gaps.max():.0f}% of a leg, on "
        f"frame {frames[row]:.0f}. Move the body less far, or move the root, which takes it along."
    )
