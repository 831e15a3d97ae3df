"""The points of a character at which a reduction's error is measured, and how far each may go."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..anim.clip import Clip
from ..anim.skeleton import Skeleton
from ..math import quat, vec
from ..math.vec import Array
from ..rig.body.extras import toes_of
from ..rig.body.model import Body
from .reducer import Bounds

INNER_SLACK = 2.0  # tolerances, for elbows, knees, fingers and all else that touches little
PLANTED_SHARE = 0.2  # of the tolerance, as a planted foot that wanders is seen to swim
SLIDE_TIME = 0.06  # seconds; a planted foot that would cross the tolerance sooner seems to jitter
LONGEST_BONE = 0.25  # leg lengths; importers make up tails, and some lie far outside the body


@dataclass(frozen=True, eq=False)
class Markers:
    """The head and the tail of some bones of a rig: P points, with all the heads first."""

    bones: Array  # (P / 2,) in the rig's whole skeleton
    size: float  # a leg's length in world units, or half the height of a rig that has no legs
    ends: Array  # (P,) bool: on a hand, a foot or the head
    planted: Array  # (F, P) bool: on a foot that is down

    def paths(self, clip: Clip) -> Array:
        """Return where the points are in a clip of the whole skeleton: (F, P, 3) in the world."""
        along = (clip.skeleton.tails - clip.skeleton.heads)[self.bones]
        along = vec.unit(along) * np.minimum(vec.norm(along), LONGEST_BONE * self.size)[:, None]
        heads = clip.positions[:, self.bones]
        return np.concatenate([heads, heads + quat.rotate(clip.rotations[:, self.bones], along)], 1)

    def bounds(self, clip: Clip, tolerance: float, keep_planted: bool) -> Bounds:
        """Return the bounds around a clip's own paths, at a `tolerance` in leg lengths."""
        return Bounds(
            paths=self.paths(clip),
            distances=self.size * tolerance * np.where(self.ends, 1.0, INNER_SLACK),
            planted=self.planted & keep_planted,
            planted_distance=self.size * tolerance * PLANTED_SHARE,
            planted_step=self.size * tolerance / SLIDE_TIME / clip.fps,
        )


def body_markers(whole: Skeleton, body: Body, clip: Clip, down: Sequence[Array]) -> Markers:
    """Mark every bone of a body, which plays `clip`. `down` has an (F,) mask for each leg."""
    ends = np.zeros((2, len(body.skeleton)), bool)
    planted = np.zeros((len(clip), *ends.shape), bool)
    ends[:, list(body.parts.get("head", ()))] = True
    for limb in body.limbs.values():
        bones = [limb.bones[-1], *toes_of(body, limb)]
        own = np.zeros_like(ends)
        own[:, bones] = True
        own[0, limb.lower] = False  # the knee or elbow of a limb that ends at this bone's tail
        ends |= own
        if limb in body.legs:
            planted |= down[body.legs.index(limb)][:, None, None] & own
    indices = np.array([whole.index(name) for name in body.skeleton.names])
    return Markers(indices, body.leg_length(clip), ends.ravel(), planted.reshape(len(clip), -1))


def bone_markers(clip: Clip) -> Markers:
    """Mark every bone of a rig that has no body, each as strictly as a hand."""
    skeleton = clip.skeleton
    extent = np.ptp(np.concatenate([skeleton.heads, skeleton.tails]), axis=0).max()
    count = 2 * len(skeleton)
    planted = np.zeros((len(clip), count), bool)
    return Markers(np.arange(len(skeleton)), float(extent) / 2, np.ones(count, bool), planted)
