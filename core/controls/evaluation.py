"""Work out where a rig's bones are, with its controls at their goals."""

from collections.abc import Callable, Mapping
from functools import cached_property

from ..anim.channels import ObjectMotion
from ..anim.clip import Clip, mix, mix_rotations
from ..math import quat
from ..math.vec import Array
from .anatomy import Anatomy
from .mechanism import PLACING, TURNING, Constraint, Kind, Mechanism
from .moves import STILL, Move, moves_of, object_move
from .poles import Leaders
from .tracing import Goal, Place, Turn

Lookup = Callable[[int], Move]


def frame_of(rig: Mechanism, bone: int, move_of: Lookup) -> Move:
    """The move of the space that the bone's channels act in."""
    move = move_of(rig.skeleton.parents[bone])
    for each in rig.of(bone):
        if each.kind is Kind.PARENT:
            carried = move_of(each.target) @ each.offset @ move_of(-1).inverse() @ move
            move = _towards(move, carried, rig.skeleton.heads[bone], each.influence)
    return move


def _unkeyed(rig: Mechanism, bone: int, move_of: Lookup) -> Move:
    """Where the bone is with its channels at rest. Local copies count as being of bones at rest."""
    move, head = frame_of(rig, bone, move_of), rig.skeleton.heads[bone]
    if bone in rig.hinged:
        move = Move.taking(head, move(head), move_of(-1).turn)
    for each in rig.of(bone):
        if not each.local and each.kind in (*TURNING, Kind.LOCATION, Kind.AIM):
            constrained = _constrained(rig, bone, each, move, move_of(each.target))
            move = _towards(move, constrained, head, each.influence)
    return move


def _constrained(rig: Mechanism, bone: int, how: Constraint, move: Move, target: Move) -> Move:
    head, turn = rig.skeleton.heads[bone], move.turn
    placed = how.kind in PLACING and bone not in rig.skeleton.connected
    position = target(how.point) if placed else move(head)
    if how.kind in TURNING:
        turn = quat.mul(target.turn, rig.between(how.target, bone))
    elif how.axis is not None:
        turn = quat.mul(
            quat.between(quat.rotate(turn, how.axis), target(how.point) - position), turn
        )
    return Move.taking(head, position, turn)


def _towards(start: Move, end: Move, head: Array, share: float) -> Move:
    if share > 0.999:
        return end
    position = start(head) + share * (end(head) - start(head))
    return Move.taking(head, position, quat.slerp(start.turn, end.turn, share))


class Before:
    """The whole rig as Blender evaluated it before the body was changed.

    What the animator did is kept as each bone's difference from where it would otherwise be.
    `at` has, for each new frame, the fractional frame of `clip` that it was made from.
    """

    def __init__(
        self, clip: Clip, object_motion: ObjectMotion | None, body: Anatomy, at: Array
    ) -> None:
        moves = moves_of(clip)
        self.leaders = Leaders([moves[bone] for bone in body.shown_by])
        self.move_of: Lookup = [
            *moves,
            object_move(object_motion, clip.skeleton.origin),
        ].__getitem__
        self._at, self._count = at, len(clip)

    @cached_property
    def _mixture(self) -> tuple[Array, Array]:
        frames = (self._at.astype(int)[:, None] + (0, 1)).clip(0, self._count - 1)
        return frames, (self._at % 1)[:, None] * (-1.0, 1.0) + (1.0, 0.0)

    def rotations(self, rotations: Array) -> Array:
        """In step with the new frames."""
        return mix_rotations(rotations, *self._mixture)

    def points(self, points: Array) -> Array:
        return mix(points, *self._mixture)

    def relative(self, bone: int, space: Move, head: Array) -> Move:
        own = space.inverse() @ self.move_of(bone)
        return Move.taking(head, self.points(own(head)), self.rotations(own.turn))

    def kept(self, bone: int, goal: Goal) -> Goal:
        """The goal with the bone lying to its leaders as it did."""
        move, turn, place = self.move_of(bone), goal.turn, goal.place
        if turn:
            offset = quat.mul(quat.inverse(self.leaders[turn.leader].turn), move.turn)
            turn = Turn(turn.leader, self.rotations(offset))
        if place:
            point = self.leaders[place.leader].inverse()(move(place.own))
            place = Place(place.leader, self.points(point), place.own)
        return Goal(turn, place)


class Evaluation:
    """Works out only the bones that are asked for. Those that are `fresh` owe nothing to before."""

    def __init__(
        self,
        rig: Mechanism,
        goals: Mapping[int, Goal],
        leaders: Leaders,
        object_motion: Move,
        before: Before | None,
        fresh: frozenset[int],
    ) -> None:
        self._rig, self._goals, self._leaders = rig, goals, leaders
        self._before, self._fresh = before, fresh
        self._moves = {-1: object_motion}

    def move_of(self, bone: int) -> Move:
        if bone not in self._moves:
            self._moves[bone] = STILL  # ends a loop of constraints
            self._moves[bone] = self._evaluated(bone)
        return self._moves[bone]

    def _evaluated(self, bone: int) -> Move:
        before = None if bone in self._fresh else self._before
        goal, head = self._goals.get(bone), self._rig.skeleton.heads[bone]
        if goal is None or (goal.tweak and before):
            return self._carried(bone, before)
        if goal.tweak:
            return goal.tweak.applied(self._carried(bone, None), self._leaders)
        if before:
            goal = before.kept(bone, goal)
        elif goal.follows is not None:
            return self._leaders[goal.follows]
        carried = STILL if goal.turn and goal.place else self._carried(bone, before)
        turn = carried.turn
        if goal.turn:
            turn = quat.mul(self._leaders[goal.turn.leader].turn, goal.turn.offset)
        if place := goal.place:
            return Move.taking(place.own, self._leaders[place.leader](place.point), turn)
        return Move.taking(head, carried(head), turn)

    def _carried(self, bone: int, before: Before | None) -> Move:
        rig, move = self._rig, _unkeyed(self._rig, bone, self.move_of)
        if before is None:
            return move
        unkeyed = _unkeyed(rig, bone, before.move_of)
        return move @ before.relative(bone, unkeyed, rig.skeleton.heads[bone])
