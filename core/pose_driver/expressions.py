"""Build graphs of the expressions that Blender evaluates without Python.

One maths error switches a driver off for good, so every acos, root and division must be guarded.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from string import ascii_letters
from typing import TypeAlias

import numpy as np

from ..math.vec import Array

LONGEST = 255  # Blender cuts a longer expression short without a word
MIN_COEFFICIENT = 1e-12  # a smaller term is rounding, and would only lengthen a sum
MIN_CHANGE = 1e-7  # a target that changes an output by less needs no nodes for it
TERMS_PER_SUM = 12  # with their coefficients, this many always fit in one expression
_VARIABLE = re.compile(r"\b[a-zA-Z]\b")


@dataclass(frozen=True)
class Channel:
    """One of a bone's evaluated transform channels, such as ROT_W."""

    bone: str
    kind: str
    in_world: bool = False


@dataclass(frozen=True, eq=False)
class Node:
    """An expression of the variables a, b, c..., which are its inputs in order."""

    expression: str
    inputs: Sequence["Input"] = ()
    curve: Array | None = None

    def __post_init__(self) -> None:
        assert len(self.expression) <= LONGEST, self.expression

    @cached_property
    def depth(self) -> int:
        """Return how many nodes deep the inputs go.

        Values at one depth share an array, as no element of an array may feed another.
        """
        return max((each.depth + 1 for each in self.inputs if isinstance(each, Node)), default=0)


Input: TypeAlias = Node | Channel


def weighted_sum(
    coefficients: Iterable[float], digits: int, terms: Iterable[str] = ascii_letters
) -> str:
    """Write the sum of `terms` times their coefficients."""
    written = (
        f"{value:+.{digits}g}*{term}" if value != 1 else f"+{term}"
        for value, term in zip(coefficients, terms, strict=False)
        if abs(value) > MIN_COEFFICIENT
    )
    return "".join(written).removeprefix("+") or "0"


def squared_length(count: int) -> str:
    """Write the sum of the squares of the first `count` variables."""
    return "+".join(f"{letter}*{letter}" for letter in ascii_letters[:count])


def linear(terms: Iterable[tuple[float, Input]], around: str = "{}", offset: float = 0.0) -> Node:
    """Make a weighted sum inside the expression `around`, split up if it would be too long."""
    rows = [(float(value), each) for value, each in terms if abs(value) > MIN_COEFFICIENT]
    constant = f"{offset:+.9g}" if offset else ""
    text = around.format(weighted_sum((value for value, _ in rows), 10) + constant)
    if len(text) <= LONGEST and len(rows) <= len(ascii_letters):
        return Node(text, [each for _, each in rows])
    size = TERMS_PER_SUM if any(value != 1 for value, _ in rows) else len(ascii_letters)
    parts = [(1.0, linear(rows[first : first + size])) for first in range(0, len(rows), size)]
    return linear(parts, around, offset)


def largest(slopes: Array, offsets: Array, inputs: Sequence[Input], around: str) -> Node:
    """Make the largest of some linear functions of the inputs, inside the expression `around`.

    `slopes` is (functions, inputs). There must be at least one function.
    """
    if len(inputs) > TERMS_PER_SUM:
        rows = zip(slopes, offsets, strict=True)
        return _largest_of([linear(zip(r, inputs, strict=True), offset=c) for r, c in rows], around)
    groups: list[list[str]] = [[]]
    for row, offset in zip(slopes, offsets, strict=True):
        text = weighted_sum(row, 8) + (f"{offset:+.8g}" if abs(offset) > MIN_COEFFICIENT else "")
        if groups[-1] and len(_maximum([*groups[-1], text])) > LONGEST:
            groups.append([])
        groups[-1].append(text)
    if len(groups) == 1 and len(text := around.format(_maximum(groups[0]))) <= LONGEST:
        return Node(text, inputs)
    return _largest_of([Node(_maximum(each), inputs) for each in groups], around)


def _maximum(texts: Sequence[str]) -> str:
    return texts[0] if len(texts) == 1 else f"max({','.join(texts)})"


def _largest_of(nodes: Sequence[Node], around: str) -> Node:
    size = len(ascii_letters)
    if len(nodes) > size:
        parts = [_largest_of(nodes[at : at + size], "{}") for at in range(0, len(nodes), size)]
        return _largest_of(parts, around)
    return Node(around.format(_maximum(ascii_letters[: len(nodes)])), nodes)


def inlined(template: str, parts: Sequence[Node]) -> Node | None:
    """Write the expressions of `parts` into a template's {0}, {1}..., to save their own drivers.

    Returns None if the result would be too long.
    """
    inputs = list(dict.fromkeys(each for part in parts for each in part.inputs))
    if len(inputs) > len(ascii_letters) or any(part.curve is not None for part in parts):
        return None

    def renamed(part: Node) -> str:
        own = (ascii_letters[inputs.index(each)] for each in part.inputs)
        letters = dict(zip(ascii_letters, own, strict=False))
        return _VARIABLE.sub(lambda found: letters[found[0]], part.expression)

    text = template.format(*map(renamed, parts))
    return Node(text, inputs) if len(text) <= LONGEST else None


def inner_nodes(outputs: Iterable[Node]) -> dict[Node, tuple[int, int]]:
    """Return every node that the outputs depend on, with its depth and index at that depth."""
    places: dict[Node, tuple[int, int]] = {}
    counts: dict[int, int] = {}
    waiting = [each for node in outputs for each in node.inputs]
    for node in waiting:
        if isinstance(node, Node) and node not in places:
            places[node] = node.depth, counts.get(node.depth, 0)
            counts[node.depth] = places[node][1] + 1
            waiting.extend(node.inputs)
    return places


class Outputs:
    """Makes the nodes that sum up what a driver's targets do.

    `weight` gives the node of a target's weight. `solo` is a target to hold at full weight.
    """

    def __init__(self, weight: Callable[[int], Node], solo: int | None) -> None:
        self._weight, self._solo, self._mark = cache(weight), solo, Node("0")

    def blend(self, changes: Array, rest: float = 0.0) -> Node:
        """Make the node for `rest` plus each target's change, (targets,), times its weight."""
        used = np.flatnonzero(np.abs(changes) > MIN_CHANGE).tolist()
        if self._solo is not None or not used:
            # The variable does nothing but mark the driver as ours.
            value = rest + (0.0 if self._solo is None else changes[self._solo])
            return Node(f"{value:.9g}+0*a", [self._mark])
        if len(used) > 1:
            return linear(((changes[index], self._weight(index)) for index in used), offset=rest)
        weight, change = self._weight(used[0]), changes[used[0]]
        if (change, rest) == (1, 0):
            return Node(weight.expression, weight.inputs)
        scaled = inlined(f"{rest:.9g}{change:+.9g}*({{0}})", [weight])
        return scaled or linear([(change, weight)], offset=rest)
