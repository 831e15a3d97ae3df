"""Follow constraints back from each bone of the body to the controls that put it there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import median_low

import numpy as np

from ..math import quat, vec
from .anatomy import Anatomy
from .bindings import Binding, PositionBinding, RotationBinding
from .mechanism import COPIES_LOCATION, COPIES_ROTATION, Constraint, Kind, Mechanism
from .poles import plane_of
from .stretch import StretchyChain

# Shares of the body's size.
NEAR = 0.15  # a carrier that is further from a bone, such as the root, is not its control
COINCIDENT = 1e-4  # a point this near a joint is at it

MIN_SOLVED_BEND = np.radians(0.5)  # IK cannot tell which way to bend a straighter chain

# A claim on a control costs its distance, in the body's size, and these.
INDIRECT_COST = 1.0  # for a partial influence or a step to a carrier, so that a direct link wins
GIVEN_COST = -1.0  # of a control that the user or Rigify names, so that it always wins


@dataclass(frozen=True, eq=False)
class Plan:
    """The bindings that pose a rig, by bone of the whole rig."""

    controls: Mapping[int, Binding]  # to key
    reached: Mapping[int, Binding]  # where IK will put the bones of its chains
    stretchy: Mapping[int, StretchyChain]  # by the first bone of the chain, whose scale is keyed


def trace(
    rig: Mechanism, body: Anatomy, given: Mapping[int, int], extra: Mapping[int, Binding]
) -> Plan:
    """Find the controls that pose the body, and how each follows it.

    `given` names the control of some bones of the body, and `extra` has ready-made bindings.
    """
    tracer, heads = _Tracer(rig, body), rig.skeleton.heads
    traced = [bone for bone in body.skeleton.order if bone not in given]
    for bone, control in given.items():
        tracer.fix(
            control,
            Binding(RotationBinding(bone), PositionBinding(bone, heads[control], heads[control])),
        )
    for control, binding in extra.items():
        tracer.fix(control, binding)
    for bone in traced:
        tracer.follow_rotation(body.led_by[bone], RotationBinding(bone), 0.0, ())
    tracer.choose_rotations()
    reached = tracer.follow_iks()
    # A bone that others steer by goes where they need it, before where it would go by itself.
    for bone in sorted(traced, key=lambda bone: not rig.of(body.led_by[bone])):
        head = heads[body.led_by[bone]]
        tracer.follow_position(body.led_by[bone], PositionBinding(bone, head, head), ())
    for target, position in tracer.aims:
        tracer.follow_position(target, position, ())
    if not extra:
        tracer.bind_torso()
    controls = sorted({*tracer.rotations, *tracer.positions})
    return Plan({bone: tracer.binding(bone) for bone in controls}, reached, tracer.stretchy)


class _Tracer:
    def __init__(self, rig: Mechanism, body: Anatomy) -> None:
        self.rig, self.body, self.heads = rig, body, rig.skeleton.heads
        self.size = max(float(np.ptp(body.skeleton.heads, axis=0).max()), vec.TINY)
        self.rotations: dict[int, RotationBinding] = {}
        self.positions: dict[int, PositionBinding] = {}
        self.aims: list[tuple[int, PositionBinding]] = []
        self.stretchy: dict[int, StretchyChain] = {}
        # The cheapest claim on each bone, with its cost.
        self._claims: dict[int, tuple[float, RotationBinding]] = {}
        self._ends: set[int] = set()
        self._passed: set[int] = set()  # left at rest for a control above them
        self._usual_prominence = 0  # of the bones that turn the joints
        self._joints = {*body.bones, *body.led_by}
        self._handles = {b for ik in rig.iks for b in (ik.target, *rig.carriers(ik.target))}

    def fix(self, control: int, binding: Binding) -> None:
        assert binding.rotation and binding.position
        self._claims[control] = GIVEN_COST, binding.rotation
        self.rotations.setdefault(control, binding.rotation)
        self.positions.setdefault(control, binding.position)

    def binding(self, control: int) -> Binding:
        """Return a control's binding.

        A foot's control follows the foot and not the shin, as a foot roll may set those apart.
        """
        rotation, position, body = (
            self.rotations.get(control),
            self.positions.get(control),
            self.body.skeleton,
        )
        if rotation and position and position.leader in body.above(rotation.leader):
            gap = vec.norm(position.point - body.heads[rotation.leader])
            position = (
                replace(position, leader=rotation.leader)
                if gap < COINCIDENT * self.size
                else position
            )
        return Binding(rotation, position)

    def follow_rotation(
        self, bone: int, rotation: RotationBinding, cost: float, trail: tuple[int, ...]
    ) -> None:
        """Follow a bone's rotation back through its constraints, claiming each bone on the way.

        Several bones of the body may lead to one control. The nearest and most direct one gets it.
        """
        if bone < 0 or bone in trail:
            return
        rig, trail = self.rig, (*trail, bone)
        away = float(vec.norm(self.heads[bone] - self.heads[trail[0]])) / self.size
        if cost + away < self._claims.get(bone, (np.inf,))[0]:
            self._claims[bone] = cost + away, rotation
        for each in reversed(rig.of(bone)):
            if each.kind is Kind.AIM:
                self.aims.append(
                    (each.target, PositionBinding(rotation.leader, each.point, each.point))
                )
            elif each.kind in COPIES_ROTATION or each.rotates_tip:
                # Blends of IK and FK need both. A partial local copy is only a helper.
                if each.full or not each.local:
                    across = quat.IDENTITY if each.local else rig.between(bone, each.target)
                    onward = RotationBinding(rotation.leader, quat.mul(rotation.offset, across))
                    extra = 0.0 if each.full else INDIRECT_COST
                    self.follow_rotation(each.target, onward, cost + extra, trail)
                if each.full and not each.rotates_tip:
                    return
        if bone not in rig.reserved:
            self._ends.add(bone)
        elif bone not in rig.ik_of and rig.carrier(bone) not in self._joints:
            self.follow_rotation(rig.carrier(bone), rotation, cost + INDIRECT_COST, trail)

    def choose_rotations(self) -> None:
        """Give each rotation that was followed to the control that should be keyed for it."""
        ends = {bone: self._claims[bone][1] for bone in sorted(self._ends - self.rotations.keys())}
        held = [self._prominence(bone) for bone in ends if bone not in self.rig.ik_of]
        self._usual_prominence = max(int(bool(self.rig.shaped)), median_low(held or [0]))
        below: dict[int, set[int]] = {}
        for bone, rotation in (ends | self.rotations).items():
            for carrier in (bone, *self.rig.carriers(bone)):
                below.setdefault(carrier, set()).add(rotation.leader)
        for bone, rotation in ends.items():
            line = self._line_to_handle(bone, rotation.leader, below)
            self._passed.update(line[:-1])
            self.rotations.setdefault(line[-1], rotation)

    def _line_to_handle(self, bone: int, leader: int, below: Mapping[int, set[int]]) -> list[int]:
        """Return the carriers up to what an animator holds: a foot's control, not its pivot."""
        rig, line, best = self.rig, [bone], 1
        family = {leader, *self.body.skeleton.below(leader)}
        for above in () if bone in rig.ik_of else rig.carriers(bone):
            taken = above in self._joints or above in self._ends or above in self.rotations
            far = vec.norm(self.heads[above] - self.heads[bone]) > NEAR * self.size
            if taken or self._is_steered(above) or (far and not self._is_inner(line[best - 1])):
                break
            if line[-1] in rig.hinged or not below[above] <= family:
                break
            line.append(above)
            shown = self._prominence(above) > self._prominence(line[best - 1])
            handle = above in self._handles and (above in rig.shaped or not rig.shaped)
            if above not in rig.reserved and (shown or handle):
                best = len(line)
        return line[:best]

    def _prominence(self, bone: int) -> int:
        """Rank a bone by how clearly it is offered to the animator."""
        return 2 if bone in self.rig.shaped else int(bone not in self.rig.hidden)

    def _is_inner(self, bone: int) -> bool:
        """Tell whether a bone is part of the rig's workings, being less on show than controls."""
        return self._prominence(bone) < self._usual_prominence

    def _is_steered(self, bone: int) -> bool:
        """Tell whether constraints rotate a bone while the controls that turn no joint are at rest.

        Those of the rig's workings, such as a foot's pivots, are taken to do so only for a joint.
        """
        return any(
            each.target in self._claims or not (each.local or self._is_inner(bone))
            for each in self.rig.of(bone)
            if each.kind not in (Kind.PARENT, Kind.LOCATION)
        )

    def _free_carriers(self, bone: int) -> list[int]:
        """List the carriers that hold a bone rigidly, up to a joint, nearest first."""
        line = []
        for above in self.rig.carriers(bone):
            if above in self._joints or above in self.rig.ik_of or self._is_steered(above):
                break
            line.append(above)
        return line

    def bind_torso(self) -> None:
        """Have a control that carries both the hips' and the spine's controls follow the hips.

        Otherwise it would stay behind, and each of those would have to travel by itself.
        """
        rig, body = self.rig, self.body.skeleton
        carried: dict[int, set[int]] = {}
        for control, rotation in self.rotations.items():
            for above in () if control in self._handles else self._free_carriers(control):
                if above in self.rotations:
                    break
                carried.setdefault(above, set()).add(rotation.leader)
        for control, joints in carried.items():
            top = next(joint for joint in body.order if joint in joints)
            head = self.heads[control]
            free = control not in {*self.rotations, *self.positions, *rig.reserved}
            near = vec.norm(head - body.heads[top]) < NEAR * self.size
            parts = len(joints) > 1 and joints <= {top, *body.below(top)}
            if free and near and parts and control in rig.shaped:
                self.fix(control, Binding(RotationBinding(top), PositionBinding(top, head, head)))

    def follow_iks(self) -> dict[int, Binding]:
        """Bind each IK's target and pole, and return where IK will put the bones of its chain."""
        reached = {}
        for ik in self.rig.iks:
            if ik.tip is None or not all(bone in self._claims for bone in ik.chain):
                continue
            rotations = [self._claims[bone][1] for bone in ik.chain]
            for bone, rotation in zip(ik.chain, rotations, strict=True):
                reached[bone] = Binding(
                    rotation, PositionBinding(rotation.leader, self.heads[bone], self.heads[bone])
                )
            self.follow_position(
                ik.target, PositionBinding(rotations[-1].leader, ik.tip, ik.point), ()
            )
            keyed = all(bone in self.rotations for bone in ik.chain) and not self._solves_alone(ik)
            if ik.stretchy and len(ik.chain) == 2 and not keyed:
                joints = np.vstack([self.heads[list(ik.chain)], ik.tip])
                self.stretchy[ik.chain[0]] = StretchyChain(
                    rotations[0].leader, rotations[1].leader, joints
                )
            if ik.pole is not None:
                self._follow_pole(ik, ik.pole, rotations, keyed)
        return reached

    def _solves_alone(self, ik: Constraint) -> bool:
        """Tell whether a chain is not the animator's to key, and its pole is enough to bend it."""
        if ik.pole is None or len(ik.chain) != 2 or not any(map(self._is_inner, ik.chain)):
            return False
        upper, lower = np.diff(np.vstack([self.heads[list(ik.chain)], np.asarray(ik.tip)]), axis=0)
        return bool(vec.angle(upper, lower) > MIN_SOLVED_BEND)

    def _follow_pole(
        self, ik: Constraint, pole: int, rotations: list[RotationBinding], keyed: bool
    ) -> None:
        """Bind a pole. IK starts from the keyed pose, so a keyed chain needs no solving at all."""
        if not keyed:
            for bone in ik.chain:
                self.rotations.pop(bone, None)
                self._passed.add(bone)
        leaders = [rotation.leader for rotation in rotations]
        plane = plane_of(self.rig.skeleton, ik, leaders, rotations[0].offset, keyed)
        self.follow_position(
            pole, PositionBinding(plane, plane.pole(self.heads[pole]), self.heads[pole]), ()
        )

    def follow_position(self, bone: int, position: PositionBinding, trail: tuple[int, ...]) -> None:
        """Follow a bone's position back through its constraints to a control that can move."""
        if bone < 0 or bone in trail:
            return
        rig, trail = self.rig, (*trail, bone)
        for each in () if bone in rig.skeleton.connected else reversed(rig.of(bone)):
            if each.kind in COPIES_LOCATION and (each.full or not each.local):
                arm = position.own - self.heads[bone]
                if each.kind is Kind.TRANSFORMS and not each.local:
                    arm = quat.unrotate(rig.between(bone, each.target), arm)
                self.follow_position(each.target, replace(position, own=each.point + arm), trail)
                if each.full:
                    return
        if bone in rig.ik_of and bone not in self.rotations:
            return
        if (holder := self._holder(bone, position)) is not None:
            self.follow_position(holder, position, trail)
        elif not (bone in rig.reserved or bone in rig.skeleton.connected or bone in self._passed):
            self.positions.setdefault(bone, position)
        elif (above := rig.carrier(bone)) not in self._joints:
            claim = self._claims.get(above)
            free = above in rig.reserved or above in self._passed or above in self._handles
            if free or claim is None or claim[1].leader == position.leader:
                self.follow_position(above, position, trail)

    def _holder(self, bone: int, position: PositionBinding) -> int | None:
        """Return the control that places a bone for it, as a foot's control does an IK target."""
        if bone in self.rotations or bone in self._joints or bone in self.rig.reserved:
            return None
        body, line = self.body.skeleton, self._free_carriers(bone)
        for above in line:
            if rotation := self.rotations.get(above):
                gap = vec.norm(position.point - body.heads[rotation.leader])
                at_joint = (
                    position.leader in body.above(rotation.leader) and gap < COINCIDENT * self.size
                )
                return above if at_joint or position.leader == rotation.leader else None
        shaped = (above for above in line if above in self.rig.shaped)
        return next(shaped, None) if self._is_inner(bone) else None
