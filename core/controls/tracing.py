"""Follow constraints back from each bone of the body to the controls that put it there."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..math import quat, vec
from ..math.vec import Array
from .anatomy import Anatomy
from .mechanism import PLACING, TURNING, Constraint, Kind, Mechanism
from .poles import Plane, plane_of
from .stretch import Stretchy
from .tweaks import BackBend, Roll

NEAR = 0.15  # of the rig's size: how far a control may be from a bone that it merely carries


@dataclass(frozen=True, eq=False)
class Turn:
    """A bone turns by `offset`, and then as the body's bone `leader` does."""

    leader: int
    offset: Array = field(default_factory=lambda: quat.IDENTITY)


@dataclass(frozen=True, eq=False)
class Place:
    """A bone takes its point `own` to where `leader` takes `point`. Both are given at rest."""

    leader: int | Plane
    point: Array
    own: Array


@dataclass(frozen=True, eq=False)
class Goal:
    """With no turn or no place, that part is left to whatever carries the bone."""

    turn: Turn | None = None
    place: Place | None = None
    tweak: Roll | BackBend | None = None  # in place of both

    @cached_property
    def follows(self) -> int | None:
        """The bone of the body that this one is as good as fixed to."""
        turn, place = self.turn, self.place
        if turn is None or place is None or turn.leader != place.leader:
            return None
        same = quat.angle(turn.offset) < 1e-6 and np.allclose(place.point, place.own, 1e-6, 1e-9)
        return turn.leader if same else None


@dataclass(frozen=True, eq=False)
class Plan:
    controls: Mapping[int, Goal]  # to key
    reached: Mapping[int, Goal]  # where IK will put the bones of its chains
    stretchy: Mapping[int, Stretchy]  # by the first bone of the chain, whose scale is keyed


def trace(
    rig: Mechanism, body: Anatomy, given: Mapping[int, int], extra: Mapping[int, Goal]
) -> Plan:
    """`given` names the control of some bones of the body, and `extra` has ready-made goals."""
    tracer, heads = _Tracer(rig, body), rig.skeleton.heads
    traced = [bone for bone in body.skeleton.order if bone not in given]
    for bone, control in given.items():
        tracer.fix(control, Goal(Turn(bone), Place(bone, heads[control], heads[control])))
    for control, goal in extra.items():
        tracer.fix(control, goal)
    for bone in traced:
        tracer.follow_turn(body.led_by[bone], Turn(bone), 0.0, ())
    tracer.choose_turns()
    reached = tracer.follow_iks()
    # A bone that others steer by goes where they need it, before where it would go by itself.
    for bone in sorted(traced, key=lambda bone: not rig.of(body.led_by[bone])):
        head = heads[body.led_by[bone]]
        tracer.follow_place(body.led_by[bone], Place(bone, head, head), ())
    for target, place in tracer.aims:
        tracer.follow_place(target, place, ())
    controls = sorted({*tracer.turns, *tracer.places})
    return Plan({bone: tracer.goal(bone) for bone in controls}, reached, tracer.stretchy)


class _Tracer:
    def __init__(self, rig: Mechanism, body: Anatomy) -> None:
        self.rig, self.body, self.heads = rig, body, rig.skeleton.heads
        self.size = max(float(np.ptp(body.skeleton.heads, axis=0).max()), vec.TINY)
        self.turns: dict[int, Turn] = {}
        self.places: dict[int, Place] = {}
        self.aims: list[tuple[int, Place]] = []
        self.stretchy: dict[int, Stretchy] = {}
        self._claims: dict[int, tuple[float, Turn]] = {}  # the best on each bone, and its doubt
        self._ends: set[int] = set()
        self._passed: set[int] = set()  # left at rest for a control above them
        self._joints = {*body.bones, *body.led_by}
        self._handles = {b for ik in rig.iks for b in (ik.target, *rig.carriers(ik.target))}

    def fix(self, control: int, goal: Goal) -> None:
        assert goal.turn and goal.place
        self._claims[control] = -1.0, goal.turn
        self.turns.setdefault(control, goal.turn)
        self.places.setdefault(control, goal.place)

    def goal(self, control: int) -> Goal:
        """A foot's control goes with the foot and not the shin, as a roll may set them apart."""
        turn, place, body = self.turns.get(control), self.places.get(control), self.body.skeleton
        if turn and place and place.leader in body.above(turn.leader):
            gap = vec.norm(place.point - body.heads[turn.leader])
            place = replace(place, leader=turn.leader) if gap < 1e-4 * self.size else place
        return Goal(turn, place)

    def follow_turn(self, bone: int, turn: Turn, doubt: float, trail: tuple[int, ...]) -> None:
        """Several bones may lead to one control. The nearest and most direct of them gets it."""
        if bone < 0 or bone in trail:
            return
        rig, trail = self.rig, (*trail, bone)
        away = float(vec.norm(self.heads[bone] - self.heads[trail[0]])) / self.size
        if doubt + away < self._claims.get(bone, (np.inf,))[0]:
            self._claims[bone] = doubt + away, turn
        for each in reversed(rig.of(bone)):
            if each.kind is Kind.AIM:
                self.aims.append((each.target, Place(turn.leader, each.point, each.point)))
            elif each.kind in TURNING or each.turns_tip:
                # Blends of IK and FK need both. A part share of a local turn is a helper's.
                if each.full or not each.local:
                    across = quat.IDENTITY if each.local else rig.between(bone, each.target)
                    onward = Turn(turn.leader, quat.mul(turn.offset, across))
                    self.follow_turn(each.target, onward, doubt + (not each.full), trail)
                if each.full and not each.turns_tip:
                    return
        if bone not in rig.reserved:
            self._ends.add(bone)
        elif bone not in rig.ik_of and rig.carrier(bone) not in self._joints:
            self.follow_turn(rig.carrier(bone), turn, doubt + 1.0, trail)

    def choose_turns(self) -> None:
        ends = {bone: self._claims[bone][1] for bone in sorted(self._ends - self.turns.keys())}
        below: dict[int, set[int]] = {}
        for bone, turn in (ends | self.turns).items():
            for carrier in (bone, *self.rig.carriers(bone)):
                below.setdefault(carrier, set()).add(turn.leader)
        for bone, turn in ends.items():
            line = self._line_to_handle(bone, turn.leader, below)
            self._passed.update(line[:-1])
            self.turns.setdefault(line[-1], turn)

    def _line_to_handle(self, bone: int, leader: int, below: Mapping[int, set[int]]) -> list[int]:
        """Up to what an animator would hold: the foot's control, and not a pivot within it."""
        rig, line, best = self.rig, [bone], 1
        family = {leader, *self.body.skeleton.below(leader)}
        for above in () if bone in rig.ik_of else rig.carriers(bone):
            taken = above in self._joints or above in self._ends or above in self.turns
            steered = any(c.kind not in (Kind.PARENT, Kind.LOCATION) for c in rig.of(above))
            far = vec.norm(self.heads[above] - self.heads[bone]) > NEAR * self.size
            if taken or steered or far or line[-1] in rig.hinged or not below[above] <= family:
                break
            line.append(above)
            shown = above in rig.shaped and line[best - 1] not in rig.shaped
            handle = above in self._handles and (above in rig.shaped or not rig.shaped)
            if above not in rig.reserved and (shown or handle):
                best = len(line)
        return line[:best]

    def follow_iks(self) -> dict[int, Goal]:
        reached = {}
        for ik in self.rig.iks:
            if ik.tip is None or not all(bone in self._claims for bone in ik.chain):
                continue
            turns = [self._claims[bone][1] for bone in ik.chain]
            for bone, turn in zip(ik.chain, turns, strict=True):
                reached[bone] = Goal(turn, Place(turn.leader, self.heads[bone], self.heads[bone]))
            self.follow_place(ik.target, Place(turns[-1].leader, ik.tip, ik.point), ())
            keyed = all(bone in self.turns for bone in ik.chain)
            if ik.stretchy and len(ik.chain) == 2 and not keyed:
                joints = np.vstack([self.heads[list(ik.chain)], ik.tip])
                self.stretchy[ik.chain[0]] = Stretchy(turns[0].leader, turns[1].leader, joints)
            if ik.pole is not None:
                self._follow_pole(ik, ik.pole, turns, keyed)
        return reached

    def _follow_pole(self, ik: Constraint, pole: int, turns: list[Turn], keyed: bool) -> None:
        """IK starts from the keyed pose, so a chain that can be keyed needs no solving at all."""
        if not keyed:
            for bone in ik.chain:
                self.turns.pop(bone, None)
                self._passed.add(bone)
        leaders = [turn.leader for turn in turns]
        plane = plane_of(self.rig.skeleton, ik, leaders, turns[0].offset, keyed)
        self.follow_place(pole, Place(plane, plane.pole(self.heads[pole]), self.heads[pole]), ())

    def follow_place(self, bone: int, place: Place, trail: tuple[int, ...]) -> None:
        if bone < 0 or bone in trail:
            return
        rig, trail = self.rig, (*trail, bone)
        for each in () if bone in rig.skeleton.connected else reversed(rig.of(bone)):
            if each.kind in PLACING and (each.full or not each.local):
                arm = place.own - self.heads[bone]
                if each.kind is Kind.TRANSFORMS and not each.local:
                    arm = quat.unrotate(rig.between(bone, each.target), arm)
                self.follow_place(each.target, replace(place, own=each.point + arm), trail)
                if each.full:
                    return
        if bone in rig.ik_of and bone not in self.turns:
            return
        if not (bone in rig.reserved or bone in rig.skeleton.connected or bone in self._passed):
            self.places.setdefault(bone, place)
        elif (above := rig.carrier(bone)) not in self._joints:
            claim = self._claims.get(above)
            free = above in rig.reserved or above in self._passed or above in self._handles
            if free or claim is None or claim[1].leader == place.leader:
                self.follow_place(above, place, trail)
