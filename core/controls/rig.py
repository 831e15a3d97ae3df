"""A control rig made ready: a skeleton to solve on, and from its poses to the controls' values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..anim.channels import ObjectMotion
from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..errors import PosewrightError
from ..math import quat, vec
from ..math.vec import Array
from . import anatomy, rigify
from .anatomy import Anatomy
from .evaluation import Before, Evaluation, Lookup, frame_of
from .mechanism import Mechanism, Switch
from .moves import Move, moves_of, object_move
from .poles import Leaders
from .tracing import Goal, Place, Plan, Turn, trace


@dataclass(frozen=True, eq=False)
class ControlValues:
    """Channels as Blender has them."""

    bones: tuple[str, ...]
    locations: Array  # (F, N, 3)
    rotations: Array  # (F, N, 4)
    scales: Mapping[str, Array] = field(default_factory=dict)  # (F,), of those that are not one


@dataclass(frozen=True)
class Selection:
    """The part of a rig that poses some bones of the body. The numbers are the whole rig's."""

    controls: tuple[int, ...]  # to write: at their goals, or else at rest
    fresh: frozenset[int]  # those, and the bones between them and the body
    switches: tuple[Switch, ...]  # with the values that they must have


class ControlRig:
    def __init__(
        self, states: Sequence[Mechanism], given: Mapping[str, str], twist_lag: float
    ) -> None:
        """`states` are the settings of the switches to allow for: mostly just one.

        `given` names the control of some bones of the body.
        """
        self.mechanism = rig = states[0]
        made = rigify.find_anatomy(rig.skeleton)
        self.is_rigify = made is not None
        self.anatomy: Anatomy = made or anatomy.find_anatomy(rig)
        self.skeleton: Skeleton = self.anatomy.skeleton
        plans = [self._plan(state, self._looked_up(given)) for state in reversed(states)]
        self.controls = {bone: goal for plan in plans for bone, goal in plan.controls.items()}
        if made:
            self.controls = rigify.tweak_goals(rig, made, self.controls, twist_lag) | self.controls
        heads = self.skeleton.heads
        self.size = float(np.ptp(heads @ rig.location_axes[0], axis=0).max())  # in its own units
        places = [Place(joint, head, head) for joint, head in enumerate(heads)]
        # Bones that stretch to their neighbours meet at the joints, however they share out twist.
        shown = {bone: Goal(place=places[joint]) for joint, bone in enumerate(self.anatomy.bones)}
        for joint, bone in enumerate(self.anatomy.shown_by):
            shown[bone] = Goal(Turn(joint), places[joint])
        reached = {bone: goal for plan in plans for bone, goal in plan.reached.items()}
        self._goals = shown | reached
        for bone, goal in self.controls.items():
            # A bone that is only placed is turned by its constraints, as the body has it.
            known = self._goals.get(bone) if goal.place and not goal.turn else None
            self._goals[bone] = replace(goal, turn=known.turn) if known else goal
        self._stretchy = {bone: each for plan in plans for bone, each in plan.stretchy.items()}

    def select(self, bones: Iterable[str], alone: bool = False, tweaks: bool = True) -> Selection:
        """For these bones of the body, and unless `alone` all that carry them.

        With `tweaks`, controls that only reshape those bones are put at rest too.
        """
        body, rig = self.anatomy, self.mechanism
        chosen = set(map(self.skeleton.index, bones))
        line = set(self.skeleton.with_ancestors(chosen))
        if not alone:
            # A hand that is left out would stay behind with its IK control.
            chosen = line | self._bent_by_ik(line)

        def behind(joints: Iterable[int], tweaks: bool) -> set[int]:
            tables = (body.led_by, body.bones) if tweaks else (body.led_by,)
            return rig.behind(table[joint] for joint in joints for table in tables)

        led = {
            bone for bone, goal in self.controls.items() if goal.turn and goal.turn.leader in chosen
        }
        fresh = behind(chosen, tweaks) - behind(line - chosen, True) | led
        if not alone:
            fresh |= rig.behind(led)
        switches = tuple(each for each in rig.switches if each.drives & fresh)
        written = sorted(fresh - rig.reserved - rig.replaced)
        return Selection(tuple(written), frozenset(fresh), switches)

    def values(
        self, clip: Clip, selection: Selection, object_motion: ObjectMotion | None = None
    ) -> ControlValues:
        """What puts the body in the poses of `clip`, which may have only some of its bones.

        No frame depends on another, so the leading axis may as well be characters.
        """
        return self._solved(selection.controls, clip, selection, object_motion, None)

    def changes(
        self,
        clip: Clip,
        selection: Selection,
        object_motion: ObjectMotion | None,
        before: Before,
        everything: bool = False,
    ) -> tuple[ControlValues, Array, Array]:
        """As `values` for the selection, while other controls move only as far as the body has.

        Also which of them have new locations and new rotations; only new scales are given.
        `everything` has every bone that can be keyed, even those that nothing has moved.
        """
        rig = self.mechanism
        others = set(range(len(rig.skeleton))) - rig.replaced if everything else self.controls
        bones = sorted({*selection.controls, *others, *self._stretchy} - rig.reserved)
        new = self._solved(bones, clip, selection, object_motion, before)
        old = self._channels(bones, before.move_of, len(before.move_of(0).turn))
        fresh = np.isin(bones, selection.controls)
        moved = (
            vec.norm(new.locations - before.points(old.locations)).max(axis=0) > 2e-5 * self.size
        )
        turned = quat.difference(new.rotations, before.rotations(old.rotations)).max(axis=0) > 2e-4
        # Where constraints do the moving, the bone's own channels have not changed.
        goals = [self.controls.get(bone, Goal()) for bone in bones]
        moved &= np.array([bool(goal.place) for goal in goals], bool)
        turned &= np.array([bool(goal.turn) for goal in goals], bool)
        scales = dict(new.scales)
        for bone in self._stretchy.keys() - {*selection.controls} - rig.reserved:
            name, was = rig.skeleton.names[bone], self._stretchy[bone].scale(before.leaders)
            change = scales[name] - before.points(was[:, None])[:, 0]
            if not everything and np.abs(change).max() < 1e-3:
                del scales[name]
        return replace(new, scales=scales), moved | fresh, turned | fresh

    def switched(self, switches: Iterable[Switch]) -> list[str]:
        """The bones of the body that these switches hand from one control to another."""
        owners = {
            bone for each in self.mechanism.switches if each in switches for bone in each.drives
        }
        pairs = zip(self.skeleton.names, self.anatomy.led_by, strict=True)
        return [name for name, bone in pairs if bone in owners]

    def leaders(self, controls: Iterable[str]) -> list[str]:
        """The bones of the body that these controls pose."""
        rig, body, wanted = self.mechanism, self.anatomy, set(controls)
        held = {bone for bone, name in enumerate(rig.skeleton.names) if name in wanted}
        led = {
            goal.turn.leader for bone, goal in self.controls.items() if goal.turn and bone in held
        }
        for ik in rig.iks:
            if held & {ik.target, *rig.carriers(ik.target)} & self.controls.keys():
                rotations = (self._goals[bone].turn for bone in ik.chain if bone in self._goals)
                led |= {turn.leader for turn in rotations if turn}
        led |= {joint for joint, bone in enumerate(body.bones) if bone in held}
        return [self.skeleton.names[joint] for joint in sorted(led)]

    def _bent_by_ik(self, carrying: set[int]) -> set[int]:
        ends = (self._goals.get(ik.chain[-1]) for ik in self.mechanism.iks if ik.chain)
        joints = {goal.turn.leader for goal in ends if goal and goal.turn}
        joints = {joint for joint in joints if carrying.intersection(self.skeleton.above(joint))}
        return set(self.skeleton.with_ancestors(joints))

    def _looked_up(self, given: Mapping[str, str]) -> dict[int, int]:
        rig = self.mechanism
        found: dict[int, int] = {}
        try:
            for bone, name in given.items():
                if (control := rig.skeleton.index(name)) in rig.reserved:
                    raise PosewrightError(
                        f"'{name}' is worked by the rig, and must not be keyed. Name a control."
                    )
                if control in found.values():
                    raise PosewrightError(f"'{name}' is given for two bones. Keep one.")
                if rig.skeleton.index(bone) not in self.anatomy.bones:
                    raise PosewrightError(
                        f"'{bone}' is no joint of the body of '{rig.skeleton.name}'. "
                        "Put the deform bone first, and then its control."
                    )
                found[self.skeleton.index(bone)] = control
        except PosewrightError as error:
            raise PosewrightError(f"Controls: {error}") from None
        return found

    def _plan(self, rig: Mechanism, given: dict[int, int]) -> Plan:
        if not self.is_rigify:
            return trace(rig, self.anatomy, given, {})
        named = rigify.named_controls(rig, self.anatomy)
        named = {bone: control for bone, control in named.items() if control not in given.values()}
        torso = rigify.torso_goal(rig, self.anatomy, named)
        return trace(rig, self.anatomy, named | given, torso)

    def _solved(
        self,
        bones: Sequence[int],
        clip: Clip,
        selection: Selection,
        object_motion: ObjectMotion | None,
        before: Before | None,
    ) -> ControlValues:
        rig, skeleton, fresh = self.mechanism, self.skeleton, selection.fresh
        solved = dict(zip(clip.skeleton.names, moves_of(clip), strict=True))
        moves = [object_move(object_motion, skeleton.origin)] * (
            len(skeleton) + 1
        )  # the last is -1
        for bone in skeleton.order:
            moves[bone] = solved.get(skeleton.names[bone]) or moves[skeleton.parents[bone]]
        leaders = Leaders(moves)
        evaluation = Evaluation(rig, self._goals, leaders, moves[-1], before, fresh)
        values = self._channels(bones, evaluation.move_of, len(clip))
        # What constraints do to a bone must not be in its channels as well, or it may count twice.
        for column, bone in enumerate(bones):
            goal = self.controls.get(bone, Goal())
            if bone in fresh and not goal.tweak:
                if not goal.place:
                    values.locations[:, column] = 0.0
                if not goal.turn:
                    values.rotations[:, column] = quat.IDENTITY
        scales = {
            rig.skeleton.names[bone]: np.broadcast_to(chain.scale(leaders), len(clip))
            for bone, chain in self._stretchy.items()
            if bone in bones
        }
        return replace(values, scales=scales)

    def _channels(self, bones: Sequence[int], move_of: Lookup, frames: int) -> ControlValues:
        rig, whole, bones = self.mechanism, self.mechanism.skeleton, list(bones)
        space = _stacked([frame_of(rig, bone, move_of) for bone in bones], frames)
        move, heads = _stacked(list(map(move_of, bones)), frames), whole.heads[bones]
        offsets = space.inverse()(move(heads)) - heads
        offsets[:, [bone in whole.connected for bone in bones]] = 0.0
        space.turn[:, [bone in rig.hinged for bone in bones]] = move_of(-1).turn[..., None, :]
        rotations = quat.mul(quat.inverse(space.turn), move.turn)
        rotations[..., 1:] = np.einsum("fni,nij->fnj", rotations[..., 1:], whole.axes[bones])
        locations = np.einsum("fni,nij->fnj", offsets, rig.location_axes[bones])
        return ControlValues(tuple(whole.names[bone] for bone in bones), locations, rotations)


def _stacked(moves: Sequence[Move], frames: int) -> Move:
    found = Move(vec.empty(frames, len(moves), 4), vec.empty(frames, len(moves), 3))
    for column, move in enumerate(moves):
        found.turn[:, column], found.shift[:, column] = move.turn, move.shift
    return found
