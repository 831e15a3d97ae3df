"""Note which bones are a result's limbs, and work out when each of them is held."""

from collections.abc import Iterator

import numpy as np

from ...bridge.anim import nla
from ...core.anim.skeleton import Skeleton
from ...core.controls.rig import ControlRig
from ...core.ik.hold import HeldLimb, foot_weights
from ...core.ik.motion import Motion
from ...core.math import quat, vec
from ...core.math.time_filter import TimeFilter
from ...core.math.vec import Array
from ...core.rig.body.model import Body, Limb
from ...core.rig.reference import limb_axes
from ...core.steps.pins import HIPS
from ...core.steps.scene import HandPin
from ...properties.stack_json import StoredLimb, read_limbs, read_trace
from ...properties.stack_types import Stack
from .layout import Layout

ROOT_REACH = 0.5  # leg lengths from the hips; a control that rests further below them is a root


def stored_limbs(motion: Motion, controls: ControlRig | None) -> Iterator[StoredLimb]:
    """Describe the limbs of a result's body by the names of their bones."""
    body, skeleton = motion.body, motion.body.skeleton
    for limb in body.limbs.values():
        if limb.lower in skeleton.stand_ins:  # it is missing, or cannot bend
            continue
        hinge = quat.unrotate(motion.reference[limb.upper], limb_axes(limb)[1])
        bones = [skeleton.names[bone] for bone in limb.bones]
        roots = skeleton.above(body.mover)
        trunk = skeleton.real_names(
            bone for bone in skeleton.above(limb.upper) if bone not in roots
        )
        own = bones
        if controls:
            own, trunk = _controls_of(controls, body, bones, trunk)
        yield StoredLimb(limb.name, bones, (hinge @ skeleton.axes[limb.upper]).tolist(), own, trunk)


def _controls_of(
    rig: ControlRig, body: Body, limb: list[str], trunk: list[str]
) -> tuple[list[str], list[str]]:
    """Name the controls that pose a limb, and those that move the trunk without being a root."""
    whole, anatomy = rig.mechanism.skeleton, rig.anatomy
    own, carrying = (
        rig.mechanism.behind(anatomy.led_by[rig.skeleton.index(name)] for name in names)
        for names in (limb, trunk)
    )
    hips, feet = body.centre(body.rest)[0], np.mean([g.joints(body.rest)[2] for g in body.legs], 0)
    down = vec.unit(feet[0] - hips)
    roots = {b for b in carrying if (whole.heads[b] - hips) @ down > ROOT_REACH * body.leg_length()}
    return [whole.names[b] for b in own - carrying], [whole.names[b] for b in carrying - roots]


def limbs_in_contact(stack: Stack) -> list[StoredLimb]:
    """List the legs that are ever planted, and the arms that are pinned."""
    trace = read_trace(stack)
    legs = (
        {leg for leg, on in zip(trace.legs, trace.planted.T, strict=True) if on.any()}
        if trace
        else ()
    )
    arms = {f"arm.{pin.side}" for pin in pins_of(stack)}
    return [limb for limb in read_limbs(stack) if limb.name in {*legs, *arms}]


def pins_of(stack: Stack) -> list[HandPin]:
    """Return when each hand is pinned. Where it is pinned does not matter here."""
    held = stack.pins if stack.retargets or stack.own_pins else ()
    pins = [pin for pin in held if pin.object and pin.side != HIPS]  # a layer may move the hips
    return [HandPin("", p.side, np.zeros((1, 3)), 0, p.start, p.end, p.ease) for p in pins]


def timing(
    stack: Stack, layout: Layout, frames: Array, fps: float
) -> dict[str, tuple[Array, Array]]:
    """Return each limb's weight and when it touches, (F,) each, on these frames of the scene."""
    trace, played = read_trace(stack), nla.action_frames(layout.strip, frames)
    assert trace is not None
    rows, last = (played - trace.start).round().astype(int), len(trace.planted) - 1
    rows = np.where(rows > last, rows % max(last, 1), rows.clip(0))  # a cycle plays on
    planted = trace.planted[rows]
    planted |= TimeFilter(fps).previous(planted)  # the frame on which a foot lifts off
    weights = foot_weights(planted, fps)
    found = {leg: (weights[:, n], planted[:, n]) for n, leg in enumerate(trace.legs)}
    for pin in pins_of(stack):
        weight = np.maximum(pin.on(played)[0], found.get(f"arm.{pin.side}", (0.0,))[0])
        found[f"arm.{pin.side}"] = weight, weight == 1
    return found


def held_limb(stored: StoredLimb, skeleton: Skeleton, weight: Array, touching: Array) -> HeldLimb:
    """Find a stored limb in a skeleton."""
    upper, lower, *end = map(skeleton.index, stored.bones)
    limb = Limb(stored.name[:3], stored.name[-1], upper, lower, end[0] if end else None)
    return HeldLimb(limb, skeleton.axes[upper] @ stored.hinge, weight, touching)
