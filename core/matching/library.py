"""A library of clips on one character, as one table of nodes. A node is a tick of a take."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np

from ..anim.rest_pose import carried
from ..anim.skeleton import Skeleton
from ..errors import PosewrightError, listing, suggestion
from ..math import quat
from ..math.vec import Array
from ..retarget.solve import Retargeted
from ..rig.body.model import Body
from ..sequence.take import Take, take_of
from .track import (
    AIRBORNE,
    BEYOND,
    BUSY,
    HANDS,
    HIPS,
    LOPSIDED,
    TICKS,
    TILT,
    Track,
    to_plane,
    track_of,
)

AXES = 32  # principal axes of the poses, which keep nearly all of the distance between two
AXIS_SAMPLES = 4000  # poses from which those are found
LEAST_RUN = 12  # ticks that a clip must have left when it is entered, or it would only flicker
MARGIN = 1  # ticks at each end of a take, whose velocity is not known
TRAVELS = 0.3  # leg lengths a second: a slower body only shifts its weight
RUNS = 2.3  # likewise: a slower one walks, even if a stylised bounce takes it off the ground
TURN_EFFORT = 2.5  # leg lengths a second that bend a body as much as a turn of a radian a second
# For each habit: what it may be in a stand, what each leg length a second adds to that, and the
# further amount at which it is plainly no ordinary stand, walk or run.
PLAIN = {
    HIPS: (0.04, 0.025, 0.15),  # leg lengths below the library's upright
    TILT: (0.12, 0.06, 0.4),  # radians beyond the library's least
    HANDS: (0.05, 0.12, 0.4),  # arm lengths above the library's lowest
    LOPSIDED: (0.1, 0.1, 0.5),
    BUSY: (0.15, 0.9, 1.5),
    AIRBORNE: (0.2, 0.2, 0.5),
}
ARM_SWING = 0.4  # of a walker's speed: hands that move less are holding something
UPRIGHT = 15  # percentile of a habit that counts as the library's plainest
MOST_ODD = 4.0
REVERSED = " (reversed)"  # ends the name of a walk that stands in for one backwards
GESTURE = 45  # ticks; a turn on the spot takes longer
LEAST_STRIDE = 0.25  # leg lengths of a step that goes somewhere
MOSTLY_STILL = 0.7
CLIP_SHARE = 0.3  # of a whole clip's oddness that its plainest frames have: a fall starts upright


@dataclass(frozen=True, eq=False)
class LibraryClip:
    """A retargeted clip with its analysis. Its takes are made only when it plays."""

    name: str
    retargeted: Retargeted
    first: int  # its action's frames
    last: int
    warnings: tuple[str, ...]
    tracks: tuple[Track, Track]  # as it is, and mirrored
    _takes: list[Take] = field(default_factory=list, init=False, repr=False)

    @classmethod
    def of(cls, name: str, take: Take) -> "LibraryClip":
        """Analyse a take, and keep no more of its source than a report needs."""
        source, tracks = take.retargeted.source, (track_of(take), track_of(take.mirrored))
        bare = replace(source.body, skeleton=replace(source.body.skeleton, skin=None))
        pose = replace(source.clip.take(np.zeros(1, int)), skeleton=bare.skeleton)
        retargeted = replace(take.retargeted, source=replace(source, body=bare, clip=pose))
        return cls(name, retargeted, take.first, take.last, take.warnings, tracks)

    def placed_on(self, rig: Skeleton) -> "LibraryClip":
        """Return the clip for the same character, which may stand elsewhere on its floor."""
        old = self.retargeted
        if not (shift := rig.origin - old.body.skeleton.origin).any():
            return self

        def moved(body: Body) -> Body:
            own = body.skeleton
            # The rig's skin is in the new place already, and serves unless the body has its own.
            shared = own.skin and np.array_equal(own.orientations, rig.orientations)
            skeleton = carried(replace(own, skin=None) if shared else own, quat.IDENTITY, shift)
            skin = rig.skin if shared else skeleton.skin
            return replace(body, skeleton=replace(skeleton, origin=rig.origin, skin=skin))

        body, clip = moved(old.motion.body), old.motion.clip
        clip = replace(clip, skeleton=body.skeleton, positions=clip.positions + shift)
        goals = tuple(goal.carried(quat.IDENTITY, np.zeros(3), shift) for goal in old.motion.goals)
        motion = replace(old.motion, body=body, clip=clip, goals=goals)
        way = to_plane(shift) / body.leg_length()
        own, mirrored = (replace(track, places=track.places + way) for track in self.tracks)
        retargeted = replace(old, body=moved(old.body), motion=motion)
        return replace(self, retargeted=retargeted, tracks=(own, mirrored))

    def take(self, mirror: bool) -> Take:
        if not self._takes:
            self._takes.append(take_of(self.retargeted, self.first, self.last))
        return self._takes[0].mirrored if mirror else self._takes[0]


@dataclass(frozen=True)
class ClipLabel:
    """Excludes or tags the clips whose name fits `clip`, from their frame `start` to `end`."""

    clip: str  # a name, which may have the wildcards * and ?
    tag: str = ""  # with none, the frames are excluded
    start: int | None = None
    end: int | None = None


@dataclass(frozen=True, eq=False)
class Library:
    """Track 2n is clip n, and track 2n + 1 its mirror image. Arrays have a row for each node."""

    clips: Sequence[LibraryClip]
    labels: Sequence[ClipLabel] = ()
    mirror: bool = True  # the mirror images may play
    reserved: frozenset[int] = frozenset()  # clips that play only at a mark

    @property
    def size(self) -> float:
        """The length of the character's leg."""
        return self.clips[0].retargeted.body.leg_length()

    @cached_property
    def tracks(self) -> list[Track]:
        return [track for clip in self.clips for track in clip.tracks]

    @cached_property
    def firsts(self) -> Array:
        """Each track's first node, and then the number of nodes."""
        return np.cumsum([0, *map(len, self.tracks)])

    @cached_property
    def track(self) -> Array:
        return np.repeat(np.arange(len(self.tracks)), np.diff(self.firsts))

    @cached_property
    def tick(self) -> Array:
        """How far into its track each node is."""
        ticks: Array = np.arange(self.firsts[-1]) - self.firsts[self.track]
        return ticks

    @cached_property
    def loops(self) -> Array:
        return np.array([track.loops for track in self.tracks])[self.track]

    def column(self, name: str) -> Array:
        """Gather an array of the tracks."""
        return np.concatenate([getattr(track, name) for track in self.tracks])

    @cached_property
    def stepping(self) -> Array:
        return self.column("stepping")

    @cached_property
    def still(self) -> Array:
        return self.column("still")

    @cached_property
    def running(self) -> Array:
        running: Array = self.column("running") & (np.abs(self.velocities) > RUNS)
        return running

    @cached_property
    def step_lengths(self) -> Array:
        return self.column("step_lengths")

    @cached_property
    def poses(self) -> Array:
        """The poses on their principal axes, (N, AXES), in leg lengths."""
        rows = self.column("poses")
        rows -= rows.mean(axis=0)
        sample = rows[:: len(rows) // AXIS_SAMPLES + 1].astype(float)
        axes = np.linalg.eigh(sample.T @ sample)[1][:, -AXES:]
        reduced: Array = rows @ axes.astype(np.float32)
        return reduced

    @cached_property
    def _root(self) -> tuple[Array, Array, Array]:
        rows: Array = np.arange(self.firsts[-1]) + BEYOND * self.track
        return rows, self.column("places"), self.column("headings")

    def ahead(self, nodes: Array, ticks: Array | int) -> tuple[Array, Array]:
        """Return how the root moves, as it faces, and turns in so many ticks after these nodes."""
        rows, places, headings = self._root
        now = rows[nodes]
        then: Array = now + ticks
        moves = (places[then] - places[now]) * np.exp(-1j * headings[now])
        return moves, headings[then] - headings[now]

    def after(self, nodes: Array, ticks: Array | int) -> Array:
        """Return the nodes so many ticks later, going round a loop, or else stopping at the end."""
        track = self.track[nodes]
        first, count = self.firsts[track], self.firsts[track + 1] - self.firsts[track]
        later = self.tick[nodes] + ticks
        found: Array = first + np.where(self.loops[nodes], later % count, later.clip(0, count - 1))
        return found

    @cached_property
    def velocities(self) -> Array:
        """The root's, as it faces, in leg lengths a second."""
        velocities: Array = self.ahead(np.arange(self.firsts[-1]), 1)[0] * TICKS
        return velocities

    @cached_property
    def oddness(self) -> Array:
        """0 for an ordinary stand, walk or run, and 1 or more for a crouch, a fight or a swim."""
        habits, speeds = self.column("habits"), np.abs(self.velocities)
        turns = np.abs(self.ahead(np.arange(len(speeds)), 1)[1]) * TICKS
        speeds += TURN_EFFORT * turns * np.minimum(speeds, 1.0)
        habits[:, HIPS] *= -1
        arms = self.clips[0].retargeted.body.arms
        counted = self.usable if self.usable.any() else ~self.usable
        for habit in (HIPS, TILT, HANDS):
            habits[:, habit] -= np.percentile(habits[counted, habit], UPRIGHT)
        excess = [(habits[:, n] - a - b * speeds) / c for n, (a, b, c) in PLAIN.items()]
        excess.append(ARM_SWING * np.minimum(speeds, 1.5) * (len(arms) > 0) - habits[:, BUSY])
        odd = np.minimum(np.maximum(excess, 0.0).sum(axis=0), MOST_ODD)
        means = np.bincount(self.track, odd) / np.diff(self.firsts)
        # What neither loops nor takes a stride, and does not keep still, is a gesture or a dodge.
        gestures = [
            not (t.loops or t.step_lengths.max() > LEAST_STRIDE or t.still.mean() > MOSTLY_STILL)
            and len(t) < GESTURE
            for t in self.tracks
        ]
        found: Array = odd + (CLIP_SHARE * means + gestures)[self.track]
        return found

    @cached_property
    def reversed(self) -> Array:
        """The mask of the nodes of a walk that plays in reverse."""
        return self.nodes_of(
            [n for n, clip in enumerate(self.clips) if clip.name.endswith(REVERSED)]
        )

    def named(self, pattern: str) -> list[int]:
        """List the clips of this name, or else those that fit it as a pattern in any case."""
        names = [clip.name for clip in self.clips]
        exact = [n for n, name in enumerate(names) if name == pattern]
        wild = pattern.casefold().replace("[", "[[]")
        return exact or [n for n, name in enumerate(names) if fnmatchcase(name.casefold(), wild)]

    def require_named(self, pattern: str, what: str = "clip") -> list[int]:
        if not (found := self.named(pattern)):
            names = [*(clip.name for clip in self.clips), *(self.tags if what != "clip" else ())]
            hint = suggestion(pattern, names) or f" It has {listing(names)}."
            raise PosewrightError(f"The library has no {what} '{pattern}'.{hint}")
        return found

    def nodes_of(self, clips: Sequence[int]) -> Array:
        """Return the mask of the nodes of these clips and their mirror images."""
        return np.isin(self.track // 2, clips)

    def _labelled(self, tag: str) -> Array:
        found, frames = np.zeros(self.firsts[-1], bool), self.column("frames")
        for label in (label for label in self.labels if label.tag == tag):
            first = -np.inf if label.start is None else label.start - 0.5
            last = np.inf if label.end is None else label.end + 0.5
            within = (frames >= first) & (frames <= last)
            if not (nodes := self.nodes_of(self.require_named(label.clip)) & within).any():
                raise PosewrightError(
                    f"The label on '{label.clip}' covers none of its frames. Change its Start and "
                    "End, which are the clip's own frames."
                )
            found |= nodes
        return found

    @cached_property
    def tags(self) -> dict[str, Array]:
        """The mask of the nodes that have each tag, and may play."""
        names = dict.fromkeys(label.tag for label in self.labels if label.tag)
        return {tag: self._labelled(tag) & self.usable for tag in names}

    @cached_property
    def usable(self) -> Array:
        """The mask of the nodes that are not excluded."""
        usable: Array = ~self._labelled("") & (self.mirror | (self.track % 2 == 0))
        return usable

    @cached_property
    def untagged(self) -> Array:
        """The mask of the nodes that play where nothing else is asked for."""
        special = [self.nodes_of([*self.reserved]), *self.tags.values()]
        untagged: Array = self.usable & ~np.any(special, axis=0)
        return untagged

    def ticks_left(self, allowed: Array) -> Array:
        """Count for each node the ticks that it can play on among the nodes of a mask."""
        nodes, counts = np.arange(len(allowed)), np.diff(self.firsts)[self.track]
        stops = np.append(nodes[~allowed], len(nodes))
        left = np.minimum(stops[np.searchsorted(stops, nodes)] - nodes, counts - self.tick) - 1
        whole = np.bincount(self.track, ~allowed)[self.track] == 0
        at_end = (self.tick + left == counts - 1) & ~self.still[nodes + left]
        return np.where(self.loops & whole, BEYOND, np.where(allowed, left - MARGIN * at_end, -1))

    def entries(self, allowed: Array) -> Array:
        """List the nodes of a mask to which the search may jump."""
        left = self.ticks_left(allowed)
        inside = self.loops | self.still | (self.tick >= MARGIN)
        good = inside & ((left >= LEAST_RUN) | (self.still & allowed))
        return np.flatnonzero(good if good.any() else allowed)

    @cached_property
    def ticks_to_end(self) -> Array:
        """Do as `ticks_left` does, with every node allowed."""
        return self.ticks_left(np.ones(self.firsts[-1], bool))
