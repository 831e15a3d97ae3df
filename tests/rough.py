"""Give a clean clip the faults of a rough capture."""

from dataclasses import replace

import numpy as np

from posewright.core.math import quat, vec
from posewright.core.math.time_filter import TimeFilter


def with_local(clip, edit):
    """`edit` changes each bone's rotations and positions from its parent, in place."""
    rotations, positions = clip.local()
    edit(rotations, positions)
    return clip.from_local(rotations, positions)


def jittered(clip, degrees, seed=0, blur=0.0, bones=slice(None)):
    """With Gaussian noise about each axis of the bones. A `blur` in seconds makes it a wobble."""
    shape = clip.positions[:, bones].shape
    noise = np.random.default_rng(seed).normal(size=(len(clip), np.prod(shape[1:])))
    noise = TimeFilter(clip.fps, len(clip)).smooth(noise, blur)
    turns = quat.from_rotvec(np.radians(degrees) * (noise / noise.std()).reshape(shape))

    def edit(rotations, _):
        rotations[:, bones] = quat.mul(rotations[:, bones], turns)

    return with_local(clip, edit)


def shifted(clip, offsets):
    return replace(clip, positions=clip.positions + offsets[:, None])


def climbing(clip, rise):
    return shifted(clip, np.outer(np.linspace(0, rise, len(clip)), vec.UP))


def zeroed(clip, rows):
    """As rows of zeros in a BVH file."""

    def edit(rotations, positions):
        rotations[rows] = quat.IDENTITY
        positions[np.ix_(rows, clip.skeleton.children[-1])] = 0.0

    return with_local(clip, edit)


def frozen(clip, rows):
    frames = np.arange(len(clip))
    frames[rows] = rows[0] - 1
    return clip.take(frames)


def contact_error(found, wanted):
    """The most frames by which an end of a contact is off. Stubs at the clip's ends are let be."""
    first, last = min(c.start for c in wanted), max(c.end for c in wanted)
    found, wanted = (
        [c for c in contacts if c.end > first + 2 and c.start < last - 2]
        for contacts in (found, wanted)
    )
    assert [c.leg for c in found] == [c.leg for c in wanted]
    pairs = zip(found, wanted, strict=True)
    return max(max(abs(a.start - b.start), abs(a.end - b.end)) for a, b in pairs)
