"""When each clip's action plays in a sequence, for the channels that are no part of the body."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..math import quat, rotation_modes
from ..math.inertialise import Seam
from ..math.vec import TINY, Array
from .search import Part

_AROUND = np.array([-1.0, 0.0, 1.0])


@dataclass(frozen=True, eq=False)
class Playback:
    """The samples of a channel that a sequence needs, as R rows.

    There is one for each frame of the sequence, and then three for each side of each join.
    """

    count: int  # frames in the sequence
    clips: Array  # (R,) the index of the clip that each row is read from
    frames: Array  # (R,) and the frame of that clip's action
    seams: Sequence[Seam]
    windows: Sequence[tuple[int, int]]  # the first and last frame of each seam's blend

    @classmethod
    def of(
        cls, pieces: Sequence[tuple[int, Part, Array]], windows: Sequence[tuple[int, int]]
    ) -> "Playback":
        """Lay out pieces: each a clip's index, its part, and its take's times from cut to cut."""
        rows = [(clip, part.take.action_frames(times[:-1])) for clip, part, times in pieces]
        cuts = np.cumsum([len(frames) for _, frames in rows]).tolist()
        clip, part, times = pieces[-1]
        rows.append((clip, part.take.action_frames(times[-1:])))
        count, seams = cuts[-1] + 1, []
        for join, frame in enumerate(cuts[:-1]):
            spacing = []
            for (clip, part, times), end in ((pieces[join], -1), (pieces[join + 1], 0)):
                take, step = part.take, part.settings.speed * part.take.action_rate
                # These never go round a loop, since a channel need not loop as the body does.
                near = (take.action_frames(times[[end]]) + step * _AROUND).clip(
                    take.first, take.last
                )
                rows.append((clip, near))
                spacing.append(max(float(np.ptp(near)) / max(step, TINY), TINY))
            seams.append(
                Seam(frame, count + 6 * join + 1, count + 6 * join + 4, (spacing[0], spacing[1]))
            )
        clips = np.concatenate([np.full(len(frames), clip) for clip, frames in rows])
        return cls(count, clips, np.concatenate([frames for _, frames in rows]), seams, windows)

    def blended(self, rows: Array, held: Array, matches_speed: bool) -> Array:
        """Turn a channel's (R, N) rows into its (count, N) values, with the joins blended.

        It jumps at a join of a clip in which it is `held`, (R,). Unless the blend
        `matches_speed`, it keeps within the values that the clips give it, which may be its limits.
        """
        values = rows[: self.count].copy()
        for seam, window in self._cuts(rows, held):
            same_pace = Seam(seam.frame, seam.leave, seam.enter, (np.inf, np.inf))
            (seam if matches_speed else same_pace).smooth(values, rows, *window)
        return values if matches_speed else values.clip(rows.min(axis=0), rows.max(axis=0))

    def blended_rotation(self, rows: Array, held: Array, mode: str) -> Array:
        """Do as `blended` does for the channel of this rotation mode, along the shortest arc."""
        laid = rotation_modes.decode(rows, mode)
        rotations = laid[: self.count].copy()
        for seam, window in self._cuts(rows, held):
            seam.smooth_rotations(rotations, laid, *window)
        if mode == "QUATERNION":
            return quat.continuous(rotations)
        if mode == "AXIS_ANGLE":
            return rotation_modes.encode(rotations, mode)
        # Drivers may read the angles themselves, so they stay the keyed ones where they can.
        return np.unwrap(rotation_modes.encode_near(rotations, mode, rows[: self.count]), axis=0)

    def _cuts(self, rows: Array, held: Array) -> list[tuple[Seam, tuple[int, int]]]:
        """List the joins at which there is something to blend."""
        around = rows[self.count :].reshape(len(self.seams), 6, rows.shape[1])
        changes = np.ptp(around, axis=1).any(axis=1) & ~held[self.count :].reshape(-1, 6).any(
            axis=1
        )
        return [(self.seams[join], self.windows[join]) for join in np.flatnonzero(changes).tolist()]


def between_frames(values: Array, held: Array, times: Array) -> Array:
    """Read (F, N) values at fractional times. Next to a frame that is `held`, (F,), they jump."""
    times = times.clip(0, len(values) - 1)
    before = np.floor(times + 1e-6).astype(int)
    after = np.minimum(before + 1, len(values) - 1)
    share = np.where(held[before] | held[after], 0.0, times - before)
    read: Array = values[before] + share[:, None] * (values[after] - values[before])
    return read
