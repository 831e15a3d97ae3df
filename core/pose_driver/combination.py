"""Combinations: targets whose weight is the product of the weights of other drivers' targets."""

from collections.abc import Callable, Sequence
from string import ascii_letters

import numpy as np

from ..errors import PosewrightError
from ..limits import MOST_COMBINED
from ..math.vec import Array
from .expressions import Node
from .model import Driver
from .solver import check_targets


def factor_indices(driver: Driver) -> Array:
    """Check a combination, and return each factor's index in its parent, (targets, parents)."""
    who, names = f"Combination '{driver.name}'", [each.name for each in driver.parents]
    if not 2 <= len({*names}) == len(names) <= MOST_COMBINED or driver.sources:
        raise PosewrightError(f"{who}: combine targets of 2 to {MOST_COMBINED} different drivers.")
    for parent in (each for each in driver.parents if each.parents):
        raise PosewrightError(
            f"{who}: '{parent.name}' is a combination itself. Combine the targets that it does."
        )
    check_targets(driver)
    seen: dict[tuple[str, ...], str] = {}
    for target in driver.targets:
        if len(target.factors) != len(names):
            raise PosewrightError(
                f"{who}: '{target.name}' needs one target of each of its drivers. "
                "Use Add Combination."
            )
        if (first := seen.setdefault(tuple(target.factors), target.name)) != target.name:
            raise PosewrightError(f"{who}: '{first}' combines those targets already. Use that.")
    rows = [list(map(Driver.index, driver.parents, each.factors)) for each in driver.targets]
    return np.array(rows, int).reshape(-1, len(names))


def combined_weights(driver: Driver, of_parents: Sequence[Array]) -> Array:
    """Return a combination's weights, (..., targets), from each parent's, (..., its targets)."""
    own = [w[..., at] for w, at in zip(of_parents, factor_indices(driver).T, strict=True)]
    weights: Array = np.prod(own, axis=0) * [each.settings.gain for each in driver.targets]
    return weights


def combined_nodes(
    driver: Driver, of_parents: Sequence[Callable[[int], Node]]
) -> Callable[[int], Node]:
    """Return what makes the node of a combination's weight, given the same for each parent."""
    indices = factor_indices(driver).tolist()

    def weight(index: int) -> Node:
        factors = [make(at) for make, at in zip(of_parents, indices[index], strict=True)]
        gain = driver.targets[index].settings.gain
        return Node(f"{gain:.9g}*{'*'.join(ascii_letters[: len(factors)])}", factors)

    return weight
