"""Find the best frames on which to leave one take and enter the next, and the time to blend."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import PosewrightError
from ..math import vec
from ..math.vec import Array
from .settings import ClipSettings
from .take import Take

# The cost of a join is in leg lengths, as is the distance between two poses.
LOOK_AHEAD = 0.08  # seconds: a difference of velocity costs the distance that it makes in this time
STANCE_COST = 0.5  # for each leg length that the body must shift over a planted foot
PHASE_COST = 0.04  # for each foot that is down on only one side of the join
NO_FOOT_COST = 0.2  # with no foot down on both sides, nothing carries the body across

# What a join may cut from the end of a clip that is not a gait's loop.
MOST_CUT = 1.3  # seconds, which hold a whole cycle of a walk
MOST_CUT_SHARE = 0.4  # of the clip, so that its two joins never meet
CUT_COST = 0.03  # a second, so that of two equal joins the one that keeps more wins
LOSS_COST = 1.5  # times how far a pose that is cut is from any that is kept
FREE_LOSS = 0.06  # two cycles of one walk differ by about this much
AT_REST = 0.2  # leg lengths a second: a clip that starts or ends slower must still do so

# The blend is as long as it takes to add only a share of the clips' own sharpest acceleration.
BLEND_TIMES = np.arange(0.3, 1.01, 0.05)  # seconds
MOVING_BLENDS = (0.5, 0.8)  # seconds: the limit under way, for great and for small changes of speed
MOST_DRAG = 0.1  # leg lengths that a blend may take the body away from its steps
DRAG_BY_SPEED = 0.094  # a quintic's greatest offset, for a unit change of speed over a time of 1
ADDED_SHARE = 0.4
PEAK_BY_GAP, PEAK_BY_SPEED = 5.8, 1.5  # a quintic's peak acceleration, over a time of 1

# A join that a viewer would notice.
POOR_POSE = 0.33  # leg lengths between the joints, as a root mean square
POOR_SPEED = 4.0  # leg lengths a second between the bodies


@dataclass(frozen=True, eq=False)
class Part:
    """A take as one clip of a sequence uses it. Frames are the take's."""

    label: str  # such as "Clip 2 (Walk)"
    take: Take
    settings: ClipSettings

    @cached_property
    def trim(self) -> tuple[int, int]:
        """The first and the last frame that may be used."""
        take, settings = self.take, self.settings
        if take.first == take.last:
            return 0, len(take) - 1
        start = max(settings.start, take.first) if settings.use_start else take.first
        end = min(settings.end, take.last) if settings.use_end else take.last
        if take.index(end) <= take.index(start):
            raise PosewrightError(
                f"{self.label} is trimmed to nothing. Give it a Start before its End, from "
                f"{take.first} to {take.last}."
            )
        return take.index(start), take.index(end)

    @property
    def period(self) -> int | None:
        """The frames in a cycle, if what is left after the trim loops."""
        return self.take.gait.period if self.trim == (0, len(self.take) - 1) else None

    @property
    def is_gait(self) -> bool:
        """Whether it may be entered and left at any point of its cycle."""
        return self.period is not None and self.take.is_gait

    def given(self, name: str) -> int | None:
        """Return the frame that the user has chosen to "enter" or "leave" on, if any."""
        if not getattr(self.settings, f"use_{name}"):
            return None
        frame, (first, last) = getattr(self.settings, name), map(self.take.frame, self.trim)
        if not first <= frame <= last:
            raise PosewrightError(
                f"{self.label} cannot {name} on frame {frame}. Pick one from {first} to {last}."
            )
        if first == last:  # a pose that is held
            return self.trim[name == "leave"]
        return int(np.clip(self.take.index(frame), *self.trim))

    @cached_property
    def features(self) -> Array:
        """A row for each frame, such that the distance between two rows is that of the poses."""
        take = self.take
        both = np.hstack([take.joints, take.velocities * self.settings.speed * LOOK_AHEAD])
        rows: Array = both.reshape(len(take), -1) / np.sqrt(take.joints.shape[1])
        return rows

    def choices(self, name: str) -> tuple[Array, Array]:
        """Return the frames on which it may "enter" or "leave", and what each costs."""
        if (given := self.given(name)) is not None:
            return np.array([given]), np.zeros(1)
        frames, costs = self.ends(name)
        other = self.given("leave" if name == "enter" else "enter")
        if other is not None and not self.is_gait:
            costs = _only(costs, frames < other if name == "enter" else frames > other)
        return frames, costs

    def ends(self, name: str) -> tuple[Array, Array]:
        """Do as `choices` does, whatever the user has chosen."""
        take, (first, last) = self.take, self.trim
        if self.is_gait:
            return np.arange(self.period or 0), np.zeros(self.period or 0)
        most = min(round(MOST_CUT * take.fps), int(MOST_CUT_SHARE * (last - first)))
        # From the outer end inwards, and no further than the other join may cut.
        inwards = np.arange(first, last + 1)[:: 1 if name == "enter" else -1]
        inwards = inwards[: min(len(inwards) - most, 3 * most + 1)]
        frames = inwards[: most + 1]
        apart = _distances(self.features[frames], self.features[inwards])
        to_kept = np.minimum.accumulate(apart[:, ::-1], axis=1)[:, ::-1][:, : most + 1]
        loss = np.triu(to_kept).max(axis=0)
        costs = LOSS_COST * np.maximum(loss - FREE_LOSS, 0.0)
        costs += CUT_COST * np.arange(most + 1) / take.fps
        resting = (vec.norm(take.travel[frames]) < AT_REST) & ~take.swinging[frames].any(axis=1)
        if resting[0]:
            costs = _only(costs, np.logical_and.accumulate(resting))
        return frames, costs


def _only(costs: Array, allowed: Array) -> Array:
    """Rule out the choices that are not `allowed`, unless that would leave none."""
    left = np.where(allowed, costs, np.inf)
    return left if np.isfinite(left).any() else costs


def _distances(a: Array, b: Array) -> Array:
    """Return the distance from each row of `a` to each row of `b`."""
    squares = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
    distances: Array = np.sqrt(np.maximum(squares, 0.0))
    return distances


@dataclass(frozen=True)
class Join:
    """One take is left on the frame `leave`, which the next takes over with its frame `enter`."""

    leave: int
    enter: int
    blend: float  # seconds
    fault: str  # why it is poor, or empty


def find_join(before: Part, after: Part) -> Join:
    """Join two clips where their poses, velocities and foot contacts agree best."""
    join = _best(before, after, before.choices("leave"), after.choices("enter"))
    blend = after.settings.blend if after.settings.use_blend else join.blend
    return Join(join.leave, join.enter, blend, join.fault)


def find_repeat(part: Part, enter: int, leave: int) -> Join:
    """Join a clip that does not loop to itself. It is first entered and last left as given."""
    (leaves, leave_costs), (enters, enter_costs) = part.ends("leave"), part.ends("enter")
    leaving, entering = _only(leave_costs, leaves > enter), _only(enter_costs, enters < leave)
    return _best(part, part, (leaves, leaving), (enters, entering))


def _best(a: Part, b: Part, leaving: tuple[Array, Array], entering: tuple[Array, Array]) -> Join:
    (leaves, leave_costs), (enters, enter_costs) = leaving, entering
    costs = _distances(a.features[leaves], b.features[enters]) + leave_costs[:, None] + enter_costs
    down, next_down = ~a.take.swinging[leaves][:, None], ~b.take.swinging[enters]
    shared, shift = down & next_down, vec.norm(a.take.feet[leaves][:, None] - b.take.feet[enters])
    costs += STANCE_COST * (shift * shared).max(axis=2)
    costs += PHASE_COST * (down != next_down).sum(axis=2) + NO_FOOT_COST * ~shared.any(axis=2)
    row, column = np.unravel_index(costs.argmin(), costs.shape)
    leave, enter = int(leaves[row]), int(enters[column])
    return Join(leave, enter, _blend_time(a, b, leave, enter), _fault(a, b, leave, enter))


def _mismatch(a: Part, b: Part, leave: int, enter: int) -> tuple[Array, Array]:
    """Return the differences of each joint's position and velocity across a join, (J, 3) each."""
    before = a.take.velocities[leave] * a.settings.speed
    after = b.take.velocities[enter] * b.settings.speed
    return b.take.joints[enter] - a.take.joints[leave], after - before


def _blend_time(a: Part, b: Part, leave: int, enter: int) -> float:
    offset, velocity = _mismatch(a, b, leave, enter)
    gap, speed = vec.norm(offset), vec.norm(velocity)
    sharpest = np.maximum(*(each.take.sharpest * each.settings.speed**2 for each in (a, b)))
    times = BLEND_TIMES[:, None]
    added = PEAK_BY_GAP * gap / times**2 + PEAK_BY_SPEED * speed / times
    gentle = (added <= ADDED_SHARE * sharpest).all(axis=1)
    time = float(BLEND_TIMES[gentle.argmax() if gentle.any() else -1])
    if max(vec.norm(a.take.travel[leave]), vec.norm(b.take.travel[enter])) > 2 * AT_REST:
        change = max(float(vec.norm(velocity.mean(axis=0))), vec.TINY)
        time = min(time, float(np.clip(MOST_DRAG / (DRAG_BY_SPEED * change), *MOVING_BLENDS)))
    return round(time, 2)


def _fault(a: Part, b: Part, leave: int, enter: int) -> str:
    gap, speed = _mismatch(a, b, leave, enter)
    if np.sqrt(vec.dot(gap, gap).mean()) > POOR_POSE:
        return "the poses are far apart"
    return "the speeds are far apart" if vec.norm(speed.mean(axis=0)) > POOR_SPEED else ""
