"""Choose the frames that channels need keys on."""

import numpy as np

from ..math.vec import Array
from .spline import Spline, SplineFitter

PRUNE_STRIDE = 3  # keys that are this far apart hardly affect each other, so are tried together


def group_errors(differences: Array, owners: Array) -> Array:
    """Return the length, (F, G), of each group of adjacent columns that have one owner."""
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    lengths: Array = np.sqrt(np.add.reduceat(differences**2, starts, axis=1))
    return lengths


class KeyChooser:
    """Finds few keys, on frames that all channels share, for (F, C) `values` at (F,) `times`.

    The channels are in G groups, and `owners`, (C,), gives each one's. On each frame, a group may
    be off by its `allowed` distance, (F, G). `pinned` is as `SplineFitter` takes it.
    """

    def __init__(
        self, times: Array, values: Array, owners: Array, allowed: Array, pinned: Array
    ) -> None:
        self._values, self._owners, self._allowed = values, owners, allowed
        self._fitter = SplineFitter(times, values, pinned)

    def fit(self, keyed: Array) -> tuple[Spline, Array]:
        """Return the spline with keys on the frames of a mask, and its (F, C) samples."""
        return self._fitter.fit(keyed)

    def refined(self, keyed: Array) -> Array:
        """Add keys to a mask, (F,), at the worst frame of each segment until all are allowed."""
        while ((excess := self._excess(keyed)) > 1).any():
            segment = np.cumsum(keyed) - 1
            worst = np.maximum.reduceat(excess, np.flatnonzero(keyed))[segment]
            found = np.flatnonzero((excess > 1) & (excess == worst))
            keyed = keyed.copy()
            keyed[found[np.unique(segment[found], return_index=True)[1]]] = True
        return keyed

    def pruned(self, keyed: Array, needed: Array) -> Array:
        """Drop keys that later ones made needless, and merge pairs, except where `needed`."""
        for span in (0, 1, 0):
            for phase in range(PRUNE_STRIDE + span):
                at = np.flatnonzero(keyed)
                chosen = np.arange(phase, len(at) - span, PRUNE_STRIDE + span)
                pairs = np.column_stack([at[chosen], at[chosen + span]])
                keyed = self._without(keyed, pairs[~needed[pairs].any(axis=1)], merge=span > 0)
        return keyed

    def _without(self, keyed: Array, pairs: Array, merge: bool) -> Array:
        """Drop as many of these (N, 2) keys as may go. With `merge`, each leaves one in between."""
        rank = np.cumsum(keyed)  # a frame with no key counts as half a key after its rank
        while len(pairs):
            trial = keyed.copy()
            trial[pairs] = False
            trial[pairs.sum(axis=1) // 2] = merge
            if not len(bad := np.flatnonzero(self._excess(trial) > 1)):
                return trial
            places = rank[pairs].mean(axis=1)
            nearest = np.searchsorted((places[1:] + places[:-1]) / 2, rank[bad] + 0.5)
            pairs = np.delete(pairs, nearest, axis=0)
        return keyed

    def _excess(self, keyed: Array) -> Array:
        """Return each frame's largest error, as a multiple of what is allowed."""
        errors = group_errors(self.fit(keyed)[1] - self._values, self._owners)
        excess: Array = np.where(keyed, 0.0, (errors / self._allowed).max(axis=1))
        return excess
