"""A whole clip on the character, analysed once, from which a sequence cuts its pieces."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..analysis import quality
from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..errors import listing
from ..ik.foot_goals import feet_of
from ..ik.mirror import mirrored
from ..ik.motion import Motion, widened
from ..math import quat, vec
from ..math.time_filter import TimeFilter, at, run_ids
from ..math.vec import FLAT, Array
from ..retarget.options import RetargetOptions
from ..retarget.solve import Retargeted, match_bodies, retarget
from ..rig import names as bone_names
from ..steps.locomotion.gait import Gait, find_gait, resampled

AT_REST = 1e-3  # radians or leg lengths: a bone that does less is not animated
SAME_RATE = 1e-3  # rates that differ by a smaller share are not worth resampling
POSE_HOLD = 1.0  # seconds for which a clip of one frame is held
PACE_BLUR = 0.12  # seconds, which takes the surge of each step out of the body's speed
WALKING = (0.25, 0.6)  # leg lengths a second, over which the hips start to swing about the heading
STEADY = 0.4  # of its mean speed: a loop that gets slower starts and stops, as a roll does
# In leg lengths. A foot that does less between two contacts has only shuffled.
LEAST_STEP = 0.12
LEAST_LIFT = 0.04


@dataclass(frozen=True, eq=False)
class Take:
    """Its frames count from 0, at the sequence's rate. Lengths are leg lengths unless said."""

    retargeted: Retargeted
    gait: Gait
    first: int  # the clip's first and last frame, as its action numbers them
    last: int
    warnings: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.gait.path)

    @property
    def fps(self) -> float:
        return self.gait.poses.clip.fps

    @cached_property
    def mirrored(self) -> "Take":
        """The same take with left and right swapped."""
        return replace(self, gait=find_gait(mirrored(_held(self.retargeted.motion))))

    def index(self, frame: int) -> int:
        """Convert a frame of the action to one of the take."""
        return round((frame - self.first) * (len(self) - 1) / max(self.last - self.first, 1))

    def frame(self, index: float) -> int:
        """Convert a frame of the take, which may have gone round a loop, to one of the action."""
        if (period := self.gait.period) and index > len(self) - 1:
            index = (index - 1) % period + 1
        index = min(index, len(self) - 1)
        return self.first + round(index * (self.last - self.first) / (len(self) - 1))

    @property
    def action_rate(self) -> float:
        """The frames of the action in one of the take."""
        return (self.last - self.first) / (len(self) - 1)

    def action_frames(self, times: Array) -> Array:
        """Do as `frame` does for any times, without rounding them."""
        if period := self.gait.period:
            laps = np.ceil((times - (len(self) - 1)) / period - 1e-9).clip(0, None)
            times = times - laps * period
        frames: Array = self.first + times.clip(0, len(self) - 1) * self.action_rate
        return frames

    def rows(self, times: Array) -> Array:
        """Return the nearest frame to each of these times, going round a loop."""
        return self.gait.poses.time_filter.rows(np.round(times).astype(int), len(self))

    def poses_at(self, times: Array) -> Motion:
        """Return the poses, over the origin, at these times."""
        return resampled(self.gait.poses, times)

    @cached_property
    def _paths(self) -> Array:
        """Each main joint in the world, with a frame more at each end: (F + 2, J, 3)."""
        poses, times = self.gait.poses, np.arange(-1.0, len(self) + 1)
        joints = poses.clip.positions[:, [bone for _, bone in sorted(poses.body.roles.items())]]
        joints = joints[self.rows(times)] if self.gait.period else at(joints, times)
        paths: Array = (joints + at(self.gait.path, times)[:, None]) / poses.body.leg_length()
        return paths

    @cached_property
    def travel(self) -> Array:
        """The body's level velocity in the world, a second: (F, 3)."""
        poses = self.gait.poses
        path = poses.body.centre(poses.clip) * FLAT + self.gait.path
        time_filter = TimeFilter(self.fps, self.gait.period)
        steps = time_filter.smooth(time_filter.diff(path), PACE_BLUR)
        return steps * self.fps / poses.body.leg_length()

    @cached_property
    def is_gait(self) -> bool:
        """Whether it is a loop that keeps going, so that no frame is its start."""
        speeds = vec.norm(self.travel)
        return bool(self.gait.period and self.gait.speed and speeds.min() > STEADY * speeds.mean())

    @cached_property
    def heading(self) -> Array:
        """The way that it faces, without the swing of its steps: (F,) radians."""
        if self.is_gait:
            return self.gait.heading
        poses = self.gait.poses
        posed = poses.body.heading(poses.clip)
        walking = vec.smoothstep(vec.norm(self.travel), *WALKING)
        heading: Array = posed + walking * vec.wrap(self.gait.heading - posed)
        return heading

    @cached_property
    def joints(self) -> Array:
        """The main joints from the ground under the hips, facing -Y: (F, J, 3)."""
        return self._facing(self._paths[1:-1] - self._under[:, None])

    @cached_property
    def velocities(self) -> Array:
        """The velocities of `joints` over the ground, a second: (F, J, 3)."""
        return self._facing((self._paths[2:] - self._paths[:-2]) * self.fps / 2)

    @cached_property
    def sharpest(self) -> Array:
        """Each joint's greatest acceleration, a second squared: (J,)."""
        sharpest: Array = vec.norm(np.diff(self._paths, 2, axis=0)).max(axis=0) * self.fps**2
        return sharpest

    @cached_property
    def feet(self) -> Array:
        """The ball of each foot, as `joints` are, and on the ground: (F, L, 3)."""
        poses = self.gait.poses
        feet = zip(poses.soles, feet_of(poses), strict=True)
        balls = np.stack([foot.point(sole.ball) for sole, foot in feet], axis=1)
        under = poses.body.centre(poses.clip)[:, None]
        return self._facing((balls - under) * FLAT / poses.body.leg_length())

    @cached_property
    def swinging(self) -> Array:
        """Whether each foot takes a step from this frame to the next: (F, L)."""
        poses, found = self.gait.poses, []
        time_filter, size = poses.time_filter, poses.body.leg_length()
        for contacts, foot in zip(poses.foot_contacts, feet_of(poses), strict=True):
            moves = vec.norm(time_filter.diff(foot.ankle + self.gait.path)) / size
            lifted = contacts.heights.min(axis=0) > LEAST_LIFT
            free = ~contacts.stances(time_filter)
            found.append(time_filter.unbroken(_steps, free, moves, lifted))
        return np.stack(found, axis=1)

    @cached_property
    def _under(self) -> Array:
        poses = self.gait.poses
        under: Array = poses.body.centre(poses.clip) * FLAT + self.gait.path
        return under / poses.body.leg_length()

    def _facing(self, vectors: Array) -> Array:
        return quat.unrotate(quat.yaw(self.heading)[:, None], vectors)


def _steps(free: Array, moves: Array, lifted: Array) -> Array:
    """Keep the runs of `free` frames in which a foot goes somewhere, or leaves the floor."""
    ids = run_ids(free)
    real = (np.bincount(ids, moves) > LEAST_STEP) | (np.bincount(ids, lifted) > 0)
    steps: Array = free & real[ids]
    return steps


def make_take(
    clip: Clip,
    rig: Skeleton,
    options: RetargetOptions,
    own: bool = False,
    carried: Container[str] = (),
) -> Take:
    """Retarget a whole clip to `rig`, at the rate of the `options`.

    The rig's `own` clip needs none of the corrections that a source does. Its bones in no chain
    are added to the take, except those whose keys are `carried` into the result as they are.
    """
    options, warnings = (_onto_itself(options), []) if own else _fitted(clip, rig, options)
    if options.fps and abs(clip.fps / options.fps - 1) < SAME_RATE:
        clip, options = replace(clip, fps=options.fps), replace(options, fps=None)
    retargeted = retarget(clip, rig, options)
    if own and not options.lod:
        retargeted = replace(retargeted, motion=_with_other_bones(retargeted, carried))
    motion, source = retargeted.motion, retargeted.source
    warnings += [*source.body.doubts, *retargeted.advice]
    moving = [limb for limb in motion.body.limbs.values() if limb.upper not in motion.resting]
    limbs = quality.limb_error(source.body, source.clip, motion.body, motion.clip, moving)
    if limbs.bad_frames.any():
        warnings.append(
            f"The limbs are {limbs.value:.0f} degrees from the source's. Check the chains and the "
            "reference pose."
        )
    return take_of(retargeted, clip.start, clip.start + len(clip) - 1, warnings)


def take_of(retargeted: Retargeted, first: int, last: int, warnings: Sequence[str] = ()) -> Take:
    """Make the take of a retargeted action, whose frames are `first` to `last`."""
    # Takes are joined by their feet, so their roots would not meet.
    motion = replace(retargeted.motion, root_path=None, shares_ends=False)
    return Take(
        replace(retargeted, motion=motion), find_gait(_held(motion)), first, last, tuple(warnings)
    )


def _fitted(
    clip: Clip, rig: Skeleton, options: RetargetOptions
) -> tuple[RetargetOptions, list[str]]:
    """Find the source's side of the edited chains that name bones which the clip lacks.

    They were made for one skeleton, so that is only worth a warning if this one has most of them.
    """
    bone_map, names = options.bone_map, set(clip.skeleton.names)
    edited = bone_map.chains or ()
    if not (stale := [chain.name for chain in edited if not names.issuperset(chain.source)]):
        return options, []
    unedited = replace(options, bone_map=replace(bone_map, chains=None))
    found = {chain.name: chain.source for chain in match_bodies(clip, rig, unedited)[2]}
    chains = [
        replace(chain, source=found[chain.name]) if chain.name in stale else chain
        for chain in edited
        if chain.name in found or chain.name not in stale
    ]
    warning = f"It lacks the source bones of {listing(stale, 3)}. Those that were found are used."
    warnings = [warning] if 2 * len(stale) < len(edited) else []
    return replace(options, bone_map=replace(bone_map, chains=chains)), warnings


def _onto_itself(options: RetargetOptions) -> RetargetOptions:
    """Match a rig with itself as it is, by the character's side of any edited chains."""
    bone_map, settings = options.bone_map, options.retarget
    chains = bone_map.chains and [replace(c, source=c.target) for c in bone_map.chains]
    settings = replace(
        settings,
        reference="REST",
        skip_t_pose=False,
        source_up="Z",
        source_facing=settings.target_facing,
        use_source_floor=False,
    )
    bone_map = replace(bone_map, chains=chains, offsets={})
    return replace(options, retarget=settings, bone_map=bone_map)


def _with_other_bones(retargeted: Retargeted, carried: Container[str]) -> Motion:
    """Add the bones in no chain that move in a rig's own clip, such as a breast or a cape."""
    motion, whole, clip = retargeted.motion, retargeted.body, retargeted.source.clip
    skeleton, posed = whole.skeleton, motion.body.skeleton.names
    local = {}
    for bone in skeleton.below(whole.mover):
        name = skeleton.names[bone]
        if name not in posed and name not in carried and name in clip.skeleton.names:
            own = clip.skeleton.index(name)
            above = clip.parent_rotation(own)
            turn = quat.mul(quat.inverse(above), clip.rotations[:, own])
            move = quat.unrotate(above, clip.translation(own))
            if max(quat.angle(turn).max(), vec.norm(move).max() / whole.leg_length()) > AT_REST:
                local[name] = turn, move
    if not local:
        return motion
    partners = bone_names.partners(skeleton.names)  # which the mirror image moves instead
    across = (partners[name] for name in local if name in partners)
    kept = skeleton.with_ancestors(map(skeleton.index, (*posed, *local, *across)))
    motion = widened(motion, whole.subset(kept))
    clip, skeleton = motion.clip, motion.body.skeleton
    for bone in (bone for bone in skeleton.order if skeleton.names[bone] in local):
        (turn, move), above = local[skeleton.names[bone]], clip.parent_rotation(bone)
        clip = clip.reposed({bone: quat.mul(above, turn)}, {bone: quat.rotate(above, move)})
    return replace(motion, clip=clip, driven=motion.driven | {*map(skeleton.index, local)})


def _held(motion: Motion) -> Motion:
    """Make a single pose into a loop that holds it. Any other motion comes back as it is."""
    if len(motion.clip) > 1:
        return motion
    count = max(round(POSE_HOLD * motion.clip.fps), 2)
    held = motion.mixed(np.zeros((count + 1, 1), int), np.ones((count + 1, 1)))
    return replace(held, time_filter=TimeFilter(motion.clip.fps, count))
