"""Ground given by formulas, so that its height is known without casting a ray."""

from dataclasses import dataclass

import numpy as np

from posewright.services.demo.land import hills

__all__ = ["Formula", "down", "flat", "hills", "ramp", "stairs"]


def flat(height):
    return lambda x, y: height + 0 * x


def ramp(x, y):
    return -y * np.tan(np.radians(20))


def stairs(x, y):
    """15 cm high and 32 cm deep, rising along -Y."""
    return 0.15 * np.floor(-y / 0.32)


def down(height):
    return lambda x, y: height(x, -y)


@dataclass
class Formula:
    """Layers of surfaces. NaN is a hole."""

    layers: tuple
    name: str = "Ground"

    def _heights(self, points):
        return np.array([layer(*points.T[:2]) + 0 * points[:, 0] for layer in self.layers])

    def below(self, points):
        heights = self._heights(points)
        return np.fmax.reduce(np.where(heights <= points[:, 2], heights, np.nan))

    def above(self, points):
        heights = self._heights(points)
        return np.fmin.reduce(np.where(heights > points[:, 2], heights, np.nan))
