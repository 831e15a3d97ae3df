"""How well a node of the library suits a wanted way, and how its steps would be warped to it.

A gain is a complex number that multiplies the root's moves. Its size is the stride, and its angle
turns the legs from the chest. Costs are in squared leg lengths, for each beat of the search.
"""

import numpy as np

from ..math import vec
from ..math.vec import Array
from .library import Library

BEAT = 5  # ticks from one choice to the next
HORIZONS = np.array([10, 20, 30])  # ticks ahead at which a clip is compared with the way
HORIZON_WEIGHTS = np.array([0.6, 0.25, 0.1])  # a far one counts less, as clips can change before it

# Each is the cost of a departure of 1, which is squared.
FACING_COST = 0.3  # a radian from the way that it should face
STRIDE_COST = 0.07
SHORT_STEP_COST = 0.4  # beyond the shortest step that Stride allows
SLIP_COST = 0.12  # a radian between the legs and the chest
STEER_COST = 0.5  # a radian in a beat that the clip does not turn by itself
MIRROR_COST = 1e-4  # or rounding would choose between a symmetric clip and its mirror image
ODD_COST = 0.05  # scales the cost of a clip that is no ordinary stand, walk or run
MOST_SLIP = np.radians(60)
SIDEWAYS = np.radians(95)  # in a shot that faces aside, which with no side step would have to tack
WALK = 1.5  # leg lengths a second: in slower steps, turned legs show less
SMALL_MOVE = 0.06  # leg lengths in a beat: less is a shift of weight, which a gain leaves alone


def limited(gains: Array, longest: Array | float, widest: float = MOST_SLIP) -> tuple[Array, Array]:
    """Split gains into a stride of at most `longest`, and a slip of at most `widest`."""
    slips = np.angle(gains)
    kept = slips.clip(-widest, widest)
    return np.minimum(np.abs(gains) * np.maximum(np.cos(slips - kept), 0.0), longest), kept


def gain_cost(strides: Array, slips: Array, shortest: float, speeds: Array) -> Array:
    """Return what a beat of steps costs with this stride and slip, in clips of these speeds."""
    short = np.maximum(shortest - strides, 0.0)
    change = (strides - 1) ** 2
    cost: Array = STRIDE_COST * change * (1 + 2 * change) + SHORT_STEP_COST * short**2
    cost += SLIP_COST * slips**2 * np.minimum(strides * np.maximum(speeds / WALK, 1.0), 1.0)
    return cost


class Outlook:
    """Estimates the cost of the next second, were a node to play on with its best gain."""

    def __init__(
        self, library: Library, shortest: float, longest: float, widest: float = MOST_SLIP
    ) -> None:
        """`shortest` and `longest` limit the gain, which here stands for the play rate too."""
        moves, turns = library.ahead(np.arange(library.firsts[-1])[:, None], HORIZONS)
        self._moves, self._turns = moves.astype(np.complex64), turns.astype(np.float32)
        self._spans = (np.abs(moves) ** 2 @ HORIZON_WEIGHTS).astype(np.float32)
        self._stepping = library.stepping.astype(np.float32)
        self._speeds = np.abs(library.velocities).astype(np.float32)
        self._limits = shortest, longest, widest

    def __call__(self, nodes: Array, moves: Array, turns: Array, firmness: Array) -> Array:
        """Compare N nodes with the wanted moves and turns at the HORIZONS, (3,) or (N, 3) each."""
        weights, beats = HORIZON_WEIGHTS.astype(np.float32), float(HORIZONS[-1] / BEAT) / 2
        own, spans, stepping = self._moves[nodes], self._spans[nodes], self._stepping[nodes]
        moves, turns = moves.astype(np.complex64), turns.astype(np.float32)
        shared = (own.conj() * moves) @ weights
        stiffness = beats * STRIDE_COST
        strides, slips = limited((shared + stiffness) / (spans + stiffness), *self._limits[1:])
        along = np.abs(shared) * np.cos(np.angle(shared) - slips)
        missed = strides * (strides * spans - 2 * along) + np.abs(moves) ** 2 @ weights
        warped = beats * stepping * gain_cost(strides, slips, self._limits[0], self._speeds[nodes])
        # Steering can make up much of a turn, but only while the feet step.
        per_radian = FACING_COST * (1 - 0.6 * stepping)
        facing = vec.wrap(turns - self._turns[nodes]) ** 2 @ (weights * firmness).astype(np.float32)
        cost: Array = missed + warped + per_radian * facing
        return cost
