"""Read a generated Rigify rig by its names: its body, its controls and its switches."""

import math
import re
from collections.abc import Iterable, Mapping

from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..math import vec
from ..rig import names
from .anatomy import Anatomy, body_skeleton, without_loops
from .bindings import Binding, PositionBinding, RotationBinding
from .mechanism import Mechanism, Switch
from .poles import LimbPlane
from .tweaks import BackBend, Roll

RESERVED = ("DEF-", "ORG-", "MCH-", "VIS_")
IK_FK, POLE = "IK_FK", "pole_vector"  # 1 is FK; 1 uses the pole
_SUFFIX = re.compile(r"([._-][LRlr])?(\.\d+)?$")

NO_LAG_LIMIT = math.pi - 1e-3  # radians; a half turn, as single precision stores it
COINCIDENT = 1e-3  # share of a control's length; a bone that starts this near starts with it


def originals(skeleton: Skeleton) -> dict[int, int]:
    """Map each DEF bone to its ORG bone, if it has one. Empty unless Rigify made the rig."""
    if "torso" not in skeleton.names:
        return {}
    index = {name: bone for bone, name in enumerate(skeleton.names)}
    deform = {bone: name[4:] for name, bone in index.items() if name.startswith("DEF-")}
    found = {bone: index[twin] for bone, stem in deform.items() if (twin := f"ORG-{stem}") in index}
    # An export of the deform bones alone keeps only the ORG bones that those hang from.
    return {} if set(found.values()) <= set(skeleton.with_ancestors(deform)) else found


def find_anatomy(whole: Skeleton) -> Anatomy | None:
    """Find a Rigify rig's body, with one DEF bone for each joint; None for any other rig.

    The rig itself bends the neck and twists the limbs.
    """
    if not (twins := originals(whole)):
        return None
    root = _bone(whole, "root")
    face = set(whole.below(bone)) if (bone := _bone(whole, "ORG-face")) >= 0 else set()
    left_out = {*_neck(whole, twins)[1:], *(b for b in twins if {b, twins[b]} & face)}
    twins = {bone: twin for bone, twin in twins.items() if bone not in left_out}
    joints = {bone: bone for bone in twins} | {twin: bone for bone, twin in twins.items()}
    above = {
        bone: next((joints[b] for b in whole.above(bone) if joints.get(b, bone) != bone), root)
        for bone in range(len(whole))
    }
    parents = {root: -1} if root >= 0 else {}
    parents |= without_loops({bone: above[bone] for bone in twins}, root)
    skeleton = body_skeleton(whole, parents, above | {bone: bone for bone in parents} | joints)
    led_by = tuple(twins.get(bone, bone) for bone in parents)
    # A limb's DEF bones share out its twist, and the spine's ORG bones do not meet end to end.
    shown_by = tuple(
        twin if whole.names[whole.parents[twin]].startswith(("ORG-", "DEF-")) else bone
        for bone, twin in zip(parents, led_by, strict=True)
    )
    return Anatomy(skeleton, tuple(parents), shown_by, led_by)


def body_clip(clip: Clip) -> Clip:
    """Return the motion of a Rigify rig's body alone. Any other clip comes back as it is."""
    anatomy = find_anatomy(clip.skeleton)
    return anatomy.clip(clip) if anatomy else clip


def named_controls(rig: Mechanism, body: Anatomy) -> dict[int, int]:
    """Map bones of the body to controls by name, where constraints lead to a tweak or nowhere."""
    whole, found = rig.skeleton, {}
    neck = _neck(whole, originals(whole))[:1]
    for number, (bone, twin) in enumerate(zip(body.bones, body.led_by, strict=True)):
        stem = whole.names[bone].removeprefix("DEF-")
        fk = _SUFFIX.sub(r"_fk\g<0>", stem, count=1)
        choices = ["neck"] if bone in neck else [stem] if rig.of(twin) else [fk, stem]
        if controls := [each for name in choices if (each := _bone(whole, name)) >= 0]:
            found[number] = controls[0]
    return found


def torso_binding(rig: Mechanism, body: Anatomy, controls: dict[int, int]) -> dict[int, Binding]:
    """Bind the torso control to rotate with the hips and hold the joint where the spine divides."""
    whole, torso = rig.skeleton, _bone(rig.skeleton, "torso")
    carried = [b for b in body.skeleton.order if torso in whole.above(body.led_by[b])]
    if not carried:
        return {}
    pivots = [
        (bone, control)
        for bone, control in controls.items()
        if next((b for b in whole.above(control) if b not in rig.reserved), -1) == torso
    ]
    leader, pivot = (*pivots, (carried[0], torso))[0]
    return {
        torso: Binding(
            RotationBinding(carried[0]),
            PositionBinding(leader, whole.heads[pivot], whole.heads[pivot]),
        )
    }


def tweak_bindings(
    rig: Mechanism, body: Anatomy, controls: Mapping[int, Binding], lag: float
) -> dict[int, Binding]:
    """Bind the tweaks at shoulders and hips, and at the elbows and knees that poles bend."""
    whole, found = rig.skeleton, {}

    def tweak_of(joint: int) -> int:
        stem = body.skeleton.names[joint].removeprefix("DEF-")
        return _bone(whole, _SUFFIX.sub(r"_tweak\g<0>", stem, count=1))

    switched = {bone for each in rig.switches if each.name == IK_FK for bone in each.drives}
    for joint, twin in enumerate(body.led_by):
        if twin in switched and whole.parents[twin] not in switched and lag < NO_LAG_LIMIT:
            tweak = tweak_of(joint)
            found[tweak] = Binding(
                tweak=Roll(joint, whole.heads[tweak], whole.axes[tweak][:, 1], lag)
            )
    for plane in (binding.position.leader for binding in controls.values() if binding.position):
        if isinstance(plane, LimbPlane) and plane.hinge is not None and len(plane.leaders) == 2:
            found[tweak_of(plane.leaders[1])] = Binding(tweak=BackBend(plane))
    return {tweak: binding for tweak, binding in found.items() if tweak >= 0}


def limb_switches(switches: Iterable[Switch], mode: str, keep: bool) -> dict[Switch, float]:
    """Return the values of the IK/FK and pole switches for a `mode`: IK, FK or AUTO.

    AUTO gives IK legs and FK arms, or with `keep` leaves each limb as it is.
    """
    switches, found = list(switches), {}
    for switch in (each for each in switches if each.name == IK_FK):
        is_arm = names.parse(switch.bone).part in ("upper_arm", "arm", "shoulder")
        automatic = switch.value > 0.5 if keep else is_arm
        found[switch] = float(automatic if mode == "AUTO" else mode == "FK")
        if not found[switch] and (pole := Switch(switch.bone, POLE, 1.0)) in switches:
            found[pole] = 1.0
    return found


def _bone(skeleton: Skeleton, name: str) -> int:
    return skeleton.names.index(name) if name in skeleton.names else -1


def _neck(whole: Skeleton, twins: dict[int, int]) -> tuple[int, ...]:
    """Return the DEF bones from the neck control up to the head control."""
    ends = []
    for control in (_bone(whole, "neck"), _bone(whole, "head")):
        if control < 0:
            return ()
        along = vec.unit(whole.tails[control] - whole.heads[control])
        near = COINCIDENT * vec.norm(whole.tails[control] - whole.heads[control])
        there = [b for b in twins if vec.norm(whole.heads[b] - whole.heads[control]) < near]
        if not there:
            return ()
        ends.append(max(there, key=lambda b: vec.unit(whole.tails[b] - whole.heads[b]) @ along))
    return whole.path(*ends)[:-1]
