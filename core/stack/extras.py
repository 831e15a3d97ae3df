"""What a source animates besides its poses: its bones' scale, and its shape keys."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..ik.motion import Motion
from ..math.time_filter import at
from ..math.vec import Array
from ..retarget.part import Share

# Smaller changes are an exporter's rounding, and cannot be seen.
LEAST_SCALING = 0.01  # as a share of the scale
LEAST_SHAPING = 1e-3  # of a shape key's value


@dataclass(frozen=True, eq=False)
class Extras:
    """Signals by the name of the source's bone or shape key."""

    scales: Mapping[str, Array] = field(default_factory=dict)  # (F, 3), in the bone's own axes
    shapes: Mapping[str, Array] = field(default_factory=dict)  # (F,)
    unscaled: frozenset[str] = frozenset()  # bones that do not inherit their parents' scale

    @classmethod
    def changing(
        cls, scales: Mapping[str, Array], shapes: Mapping[str, Array], unscaled: frozenset[str]
    ) -> "Extras":
        """Keep the signals that change. A constant one is a source's build, and not its motion."""
        return cls(
            {
                name: each
                for name, each in scales.items()
                if np.ptp(each, axis=0).max() > LEAST_SCALING * np.abs(each).max()
            },
            {name: each for name, each in shapes.items() if np.ptp(each) > LEAST_SHAPING},
            unscaled,
        )

    def played(self, count: int, motion: Motion, share: Share | None = None) -> "Extras":
        """Retime the signals as a result's `motion` is. Its source was resampled to `count` frames.

        With a `share`, only what belongs to that part of the body is kept, and eases as that does.
        """
        weight = share.weight[:, None] if share else 1.0

        def retimed(signal: Array, rest: float) -> Array:
            def sample(times: Array) -> Array:
                frames = times * (len(signal) - 1) / max(count - 1, 1)
                return at(signal.reshape(len(signal), -1), frames.clip(0, len(signal) - 1))

            values = sample(motion.source_frames)
            if cycle := motion.source_cycle:
                values = values + cycle.closing(sample, motion.source_frames, np.inf)
            eased: Array = rest + weight * (values - rest)
            return eased

        scales = {n: s for n, s in self.scales.items() if share is None or n in share.source_bones}
        shapes = self.shapes if share is None or share.has_face else {}
        return replace(
            self,
            scales={name: retimed(each, 1.0) for name, each in scales.items()},
            shapes={name: retimed(each, 0.0)[:, 0] for name, each in shapes.items()},
        )
