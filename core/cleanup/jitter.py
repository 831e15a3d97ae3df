"""Take the jitter and the wobble out of a capture's rotations and positions."""

import numpy as np

from ..anim.clip import Clip
from ..math import quat
from ..math.time_filter import TimeFilter
from ..math.vec import Array
from ..math.wiener import denoised
from .noise import MOVING, Noise, evening_out, jitter_of, rotation_signals

HEADING_BLUR = 0.2  # seconds, so that the body's turn is taken out and its sway is not
WOBBLE_TIME = 0.08  # seconds in which a wobble forgets where it was
WOBBLE_REACH = 0.3  # leg lengths that the hips wobble for each radian that the joints do


def without_jitter(
    clip: Clip, hips: int, size: float, noise: Noise, strength: float, wobble: float
) -> Clip:
    """Remove `strength` times the measured `noise`, and a `wobble` in radians on each axis.

    Rotations are filtered both from their parents and in the world, and the two are averaged. The
    first keeps hinges true. The second keeps a head or a foot steady while the body moves under it.
    """
    rotations, positions = clip.local()
    wobbles = wobble * (np.ptp(rotation_signals(rotations), axis=0).max(axis=-1) > MOVING)
    noisy = strength * noise.rotation + wobbles > 0
    if noisy.any():
        rotations = _calm_rotations(rotations, clip.fps, strength * noise.rotation, wobbles)
        own = clip.from_local(rotations.copy("K"), positions.copy("K")).rotations
        path = TimeFilter(clip.fps).between_ends(quat.continuous(own[:, hips]), HEADING_BLUR)
        heading = quat.normalize(path)[:, None]
        world = quat.mul(quat.inverse(heading), clip.rotations)
        lines = [[bone, *clip.skeleton.above(bone)] for bone in range(len(noisy))]
        summed = np.array(
            [[np.hypot.reduce(x[b]) for b in lines] for x in (noise.rotation, wobbles)]
        )
        white = strength * np.minimum(jitter_of(rotation_signals(world)), summed[0])
        world = quat.mul(heading, _calm_rotations(world, clip.fps, white, summed[1]))
        both = Clip(clip.skeleton, quat.slerp(own, world, 0.5), clip.positions, clip.fps)
        rotations[:, noisy] = both.local()[0][:, noisy]
    line = np.isin(np.arange(len(noisy)), clip.skeleton.with_ancestors([hips]))
    sways = WOBBLE_REACH * wobble * line * (np.ptp(positions, axis=0).max(axis=-1) > MOVING * size)
    positions = _calm(positions, clip.fps, strength * noise.position * size, sways * size)
    return clip.from_local(rotations, positions)


def still_looping(before: Clip, after: Clip) -> Clip:
    """Make the first and last pose of `after` differ just as those of `before` do."""
    (old_turns, old_moves), (turns, moves) = before.local(), after.local()
    share = np.linspace(0.0, 1.0, len(after))[:, None, None]
    wanted = quat.mul(turns[0], quat.mul(quat.inverse(old_turns[0]), old_turns[-1]))
    gap = quat.to_rotvec(quat.mul(quat.inverse(turns[-1]), wanted))
    moves += share * (old_moves[-1] - old_moves[0] - moves[-1] + moves[0])
    return after.from_local(quat.mul(turns, quat.from_rotvec(share * gap)), moves)


def _calm_rotations(rotations: Array, fps: float, white: Array, wobble: Array) -> Array:
    return quat.normalize(_calm(rotation_signals(rotations), fps, white, wobble))


def _calm(x: Array, fps: float, white: Array, wobble: Array) -> Array:
    """Denoise (F, N, D) vectors, given the deviation, (N,), of their white noise and wobble."""
    noisy, memory = white + wobble > MOVING, np.exp(-1 / (WOBBLE_TIME * fps))

    def power(hertz: Array) -> Array:
        # A wobble is taken to be a first-order autoregressive process.
        shape = (1 - memory**2) / (1 + memory**2 - 2 * memory * np.cos(2 * np.pi * hertz / fps))
        both: Array = np.outer(shape, wobble[noisy] ** 2) + white[noisy] ** 2
        return both

    x = x.copy("K")
    if noisy.any():
        uneven = (white > wobble)[noisy, None, None]
        matrices = np.where(uneven, evening_out(x[:, noisy]), np.eye(x.shape[-1]))
        even = np.einsum("fni,nij->fnj", x[:, noisy], matrices)
        white = white.copy()
        white[noisy] *= jitter_of(even) / np.maximum(jitter_of(x[:, noisy]), MOVING)
        x[:, noisy] = np.einsum("fnj,nji->fni", denoised(even, fps, power), np.linalg.inv(matrices))
    return x
