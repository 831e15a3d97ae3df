"""Drive a character one frame at a time: steer the capsule, match a clip to it, and pose that."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from ..anim.clip import Clip
from ..math import vec
from ..math.vec import FLAT, UP, Array
from ..steps.context import StepContext
from ..steps.locomotion.settings import StrideSettings
from .abilities import abilities_of
from .capsule import CapsuleSettings
from .capsule_live import Capsule, CapsuleState, Steering
from .course import SLIDE, ClipRange
from .fit import BEAT, HORIZONS, MOST_SLIP
from .library import Library
from .live_body import LiveBody
from .live_poses import Inertia, PoseTable
from .live_root import LiveRoot, Movement
from .live_search import LAST_TICKS, GreedySearch, Match, PlainChoice
from .rules import choice_for
from .track import TICKS, to_plane

BLEND_LAGS = (0.12, 0.2)  # seconds, of a jump between like poses, and of one between those
FAR_APART = 0.25  # that are so many leg lengths apart
STANDING_LAG = 0.08  # seconds that are added in a stand, where nothing hides a quick change
STEPPING_LAG = 0.08  # seconds over which a body counts as starting or ceasing to step
NEW_INPUT = 0.3  # of a walk's speed: a greater change of the steering is searched for at once
SLOPE_AHEAD = 0.6  # leg lengths, so that the first stair is taken with a short step too
CLIMB_EFFORT = 3.0  # at a gradient of 1 over this, steps are 0.7 times as long as on the level
# Radians beyond the widest strafe that the library can make, past which the body turns to its way.
GIVES_UP = np.radians(45)
TURN_FIRST = 0.8  # of its speed, that the capsule holds back until the body faces near its way


@dataclass(frozen=True, eq=False)
class Keys:
    """What the player holds down."""

    direction: Array = field(default_factory=lambda: np.zeros(3))  # (3,) in the world, or zero
    run: bool = False
    strafe: bool = False
    slide: bool = False


class LiveCharacter:
    """Starts in a stand, with its hips over `hips`, (3,) in the world, and this `heading`.

    Of the `context` it uses the steps' settings and the terrain. A higher `response` changes clips
    more often. After a step, `pose` is a clip of one frame, and `lack` says which key the library
    has no clip for, if any.
    """

    def __init__(
        self,
        library: Library,
        table: PoseTable,
        context: StepContext,
        capsule: CapsuleSettings,
        response: float,
        hips: Array,
        heading: float,
    ) -> None:
        self.library, self.table, self.size = library, table, library.size
        limits, able = context.settings(StrideSettings), abilities_of(library)
        self._capsule, self._body = Capsule(capsule, able), LiveBody(table, context)
        self._widest = np.pi if able.back else MOST_SLIP + np.pi / 2 * bool(able.side)
        self._search = GreedySearch(library, limits, response)
        self._on_foot, self._in_slide = PlainChoice.of(choice_for(library, ())), None
        standing = np.zeros(len(HORIZONS), complex), np.zeros(len(HORIZONS))
        if self.can_slide:
            self._in_slide = choice_for(library, (ClipRange(SLIDE, 0, 0),))
            self._search.best(self._in_slide, None, 0.0, standing)  # which fills its caches
        self._match = self._search.best(self._on_foot, None, 0.0, standing)
        self._part = 0.0  # of a tick past that node
        self._turnings = library.ahead(np.arange(library.firsts[-1]), 1)[1] * TICKS

        self._base = self._body.ground_under(hips)
        self.capsule = CapsuleState.at_rest(self._base, heading)
        self._root = LiveRoot(complex(to_plane(self._base)) / self.size, heading, limits)
        none = np.zeros((len(table.carried), 6))
        self._inertia, self._stepping = Inertia(none, none), 0.0
        self._steering = self._searched_for = Steering(np.zeros(3))
        self._age, self._unsearched, self._slid = math.inf, 0.0, False
        self._kept_facing: float | None = None
        self.jumps, self.lack = 0, ""
        self.pose = self._posed(1 / TICKS)

    @property
    def can_slide(self) -> bool:
        return SLIDE in self.library.tags and bool(self.library.tags[SLIDE].any())

    @property
    def clip_name(self) -> str:
        """The clip that plays."""
        return self.library.clips[int(self.library.track[self._match.node]) // 2].name

    @property
    def distance(self) -> float:
        """From the root to the capsule over the ground, in leg lengths."""
        return abs(self._root.place - complex(to_plane(self.capsule.place)) / self.size)

    @property
    def planted_feet(self) -> Array:
        """Whether each foot is planted, (L,)."""
        assert self._body.stance
        down: Array = self._body.stance.lock.down[0]
        return down

    def way_ahead(self, times: Array) -> tuple[Array, Array]:
        """Return the capsule's places, (T, 3), and facings, (T,), were the keys to stay down."""
        return self._capsule.predict(self.capsule, self._steering, times, self._gradient)

    def step(self, keys: Keys, dt: float, look_at: Array | None = None) -> Clip:
        """Move on by `dt` seconds. A strafe faces the point `look_at`, (3,), if there is one."""
        share = self._step_share()
        self._steering = self._steered(keys, share, look_at)
        self._rematch(share, dt)
        state = self._capsule.step(self.capsule, self._steering, dt, self._gradient)
        place, velocity = (to_plane(np.array([state.place, state.velocity])) / self.size).tolist()

        library, root, (node, held) = self.library, self._root, self._match
        stepping = float(library.stepping[node]) * (not held)
        self._stepping += (stepping - self._stepping) * -math.expm1(-dt / STEPPING_LAG)
        wanted, own = Movement(place, state.facing, velocity, state.turning), self._own(node)
        root.step(wanted, own, self._stepping, dt, step_share=share, held=held, sliding=self._slid)
        ticks, self._part = divmod(self._part + root.rate * dt * TICKS, 1.0)
        self._match = Match(int(library.after(np.array(node), int(ticks))), held)
        if self._match.node == node and ticks and not library.loops[node]:  # the clip has ended
            self._part = 1 - vec.TINY
        self._inertia, self._age = self._inertia.faded(dt), self._age + dt

        self.pose = self._posed(dt)
        assert self._body.stance
        self.capsule = state.moved_to(state.place * FLAT + self._body.stance.base[0] * UP)
        return self.pose

    @property
    def _gradient(self) -> Array:
        assert self._body.stance
        gradient: Array = self._body.stance.incline.value[0]
        return gradient

    def _own(self, node: int) -> tuple[complex, float]:
        return complex(self.library.velocities[node]), float(self._turnings[node])

    def _step_share(self) -> float:
        """Return how much the slope ahead shortens the steps, and so slows the capsule."""
        way = vec.unit(self.capsule.velocity)
        ahead = self._body.gradient_at(self.capsule.place + SLOPE_AHEAD * self.size * way)
        rise = max(abs(float(gradient @ way)) for gradient in (self._gradient, ahead))
        return 1.0 if self.capsule.sliding else 1 / math.hypot(1, CLIMB_EFFORT * rise)

    def _steered(self, keys: Keys, share: float, look_at: Array | None) -> Steering:
        """Ask of the capsule as much of what the keys say as the library can do."""
        self.lack, facing = "", None
        if keys.slide and not self.can_slide:
            self.lack = f"No clip has the tag '{SLIDE}', so the character cannot slide"
        if not keys.strafe:
            self._kept_facing = None
        elif look_at is not None:
            facing = float(vec.azimuth(look_at - self.capsule.place))
        else:
            if self._kept_facing is None:
                self._kept_facing = self.capsule.facing
            facing = self._kept_facing
        way = float(vec.azimuth(keys.direction))
        if facing is not None and keys.direction[:2].any():
            angle = math.remainder(facing - way, math.tau)
            facing = way + min(max(angle, -self._widest), self._widest)
            if abs(angle) > self._widest + GIVES_UP:
                self.lack, facing = "No clip steps backwards, so the character turns", None
        if facing is None and not self.capsule.sliding:  # it turns before it sets off backwards
            behind = abs(math.remainder(way - self.capsule.facing, math.tau)) - self._widest
            share *= 1 - TURN_FIRST * min(max(behind / GIVES_UP, 0.0), 1.0)
        slide = keys.slide and self.can_slide
        steering = self._capsule.steering(keys.direction, keys.run, facing, slide)
        return replace(steering, velocity=steering.velocity * share)

    def _rematch(self, share: float, dt: float) -> None:
        """Search on each beat, and as soon as the steering changes or the clip runs out."""
        now, before, sliding = self._steering, self._searched_for, self.capsule.sliding
        change = float(vec.norm(now.velocity - before.velocity)) / self._capsule.abilities.walk
        same = change < NEW_INPUT and (now.facing is None) == (before.facing is None)
        choice = self._in_slide if sliding and self._in_slide else self._on_foot
        ending = choice.ticks_left[self._match.node] < LAST_TICKS and not self._match.held
        self._unsearched += dt
        due = ending or sliding != self._slid or self._unsearched > BEAT / TICKS - dt / 2
        if same and not due:
            return
        if not same:
            self._search.hurry()
        self._searched_for, self._unsearched, self._slid = now, 0.0, sliding
        places, facings = self.way_ahead(HORIZONS / TICKS)
        root, node = self._root, self._match.node
        # A slope shortens the steps of the same clip, and does not call for a slower one.
        moves = (to_plane(places) / self.size - root.place) * np.exp(-1j * root.heading) / share
        found = self._search.best(choice, node, self._age, (moves, facings - root.heading))
        if found.node != node:
            self._jump(node, found.node)
        self._match = found

    def _jump(self, old: int, new: int) -> None:
        library, root = self.library, self._root
        gap = float(vec.norm(library.poses[new] - library.poses[old]))
        lag = float(np.interp(gap, (0, FAR_APART), BLEND_LAGS))
        lag += STANDING_LAG * (1 - float(library.stepping[[old, new]].max()))
        times = self._part, self._part + root.rate
        before, after = ([self.table.pose(node, time) for time in times] for node in (old, new))
        self._inertia = self._inertia.across(before, after, 1 / TICKS, lag)
        (velocity, turning), (new_velocity, new_turning) = self._own(old), self._own(new)
        root.jump(velocity - new_velocity, turning - new_turning, lag)
        self._age, self.jumps = 0.0, self.jumps + 1

    def _posed(self, dt: float) -> Clip:
        node = self._match.node
        pose = self.table.pose(node, self._part).offset_by(self._inertia.offset)
        nearest = None if self._slid else int(self.library.after(np.array(node), round(self._part)))
        return self._body.step(pose, self._root, nearest, self._stepping, dt, self._base)
