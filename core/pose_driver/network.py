"""Compile a solver to expressions that Blender evaluates without Python.

One maths error switches a driver off for good, so every acos, root and division is guarded.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from string import ascii_letters
from typing import TypeAlias

import numpy as np

from ..math import quat
from ..math.vec import Array
from .solver import Solver, axis_first

LONGEST = 255  # Blender cuts a longer expression short without a word
CURVE_SPAN = 100  # keys on a driver's curve merge if they are close, so its X is stretched
MIN_COEFFICIENT = 1e-12  # a smaller term is rounding, and would only lengthen a sum
MIN_CHANGE = 1e-7  # a target that changes an output by less needs no nodes for it
TERMS_PER_SUM = 12  # with their coefficients, this many always fit in one expression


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


def _sum(coefficients: Iterable[float], digits: int) -> str:
    terms = (
        f"{value:+.{digits}g}*{letter}" if value != 1 else f"+{letter}"
        for value, letter in zip(coefficients, ascii_letters, strict=False)
    )
    return "".join(terms).removeprefix("+")


def linear(terms: Iterable[tuple[float, Input]], around: str = "{}", offset: float = 0.0) -> Node:
    """Make a weighted sum inside the expression `around`, split up if it would be too long."""
    rows = [(float(value), each) for value, each in terms if abs(value) > MIN_COEFFICIENT]
    constant = f"{offset:+.9g}" if offset or not rows else ""
    text = around.format((_sum((value for value, _ in rows), 10) + constant).removeprefix("+"))
    if len(text) <= LONGEST and len(rows) <= len(ascii_letters):
        return Node(text, [each for _, each in rows])
    size = TERMS_PER_SUM if any(value != 1 for value, _ in rows) else len(ascii_letters)
    parts = [(1.0, linear(rows[first : first + size])) for first in range(0, len(rows), size)]
    return linear(parts, around, offset)


class Network:
    """The expressions that compute one driver's weights and outputs.

    `frames` holds each source bone's rest in the eval-space bone: rotations, (bones, 4), and
    locations, (bones, 3). `solo` is a target to hold at full weight.
    """

    def __init__(
        self, solver: Solver, frames: tuple[Array, Array] | None, solo: int | None
    ) -> None:
        self._solver, self._frames, self._solo = solver, frames, solo
        self._driver, self._settings = solver.driver, solver.settings
        # Nodes are made as they are asked for, so nothing is built that no output uses.
        self._source, self._features = cache(self._make_source), cache(self._make_features)
        self._activation, self._share = cache(self._make_activation), cache(self._make_share)
        self._weight = cache(self._make_weight)

    def output(self, changes: Array, rest: float) -> Node:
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
        return Node(f"{rest:.9g}{change:+.9g}*({weight.expression})", weight.inputs)

    @cached_property
    def _mark(self) -> Node:
        return Node("0")

    def _make_source(self, bone: int) -> list[Input]:
        name, reads_rotation = self._driver.sources[bone], self._solver.reads_rotation
        kinds = (
            [f"ROT_{axis}" for axis in "WXYZ"]
            if reads_rotation
            else [f"LOC_{axis}" for axis in "XYZ"]
        )
        if self._frames is None:
            own: list[Input] = [Channel(name, kind) for kind in kinds]
            return own if self._solver.rests is None else _times(self._solver.rests[bone], own)
        space = [Channel(self._driver.eval_bone, f"ROT_{axis}", True) for axis in "WXYZ"]
        world, (rest, offset) = (
            [Channel(name, kind, True) for kind in kinds],
            (x[bone] for x in self._frames),
        )
        if reads_rotation:
            texts = "a*e+b*f+c*g+d*h", "a*f-b*e-c*h+d*g", "a*g+b*h-c*e-d*f", "a*h-b*g+c*f-d*e"
            return _times(quat.inverse(rest), [Node(text, [*space, *world]) for text in texts])
        others = [Channel(self._driver.eval_bone, kind, True) for kind in (*kinds, "SCALE_AVG")]
        rows = (
            ("1-2*(c*c+d*d)", "2*(b*c+a*d)", "2*(b*d-a*c)"),
            ("2*(b*c-a*d)", "1-2*(b*b+d*d)", "2*(c*d+a*b)"),
            ("2*(b*d+a*c)", "2*(c*d-a*b)", "1-2*(b*b+c*c)"),
        )
        text = "(({})*(e-h)+({})*(f-i)+({})*(g-j))/max(abs(k),1e-9)"
        within = [Node(text.format(*row), [*space, *world, *others]) for row in rows]
        return [
            linear(zip(row, within, strict=True), offset=-row @ offset)
            for row in quat.to_matrix(rest).T
        ]

    def _make_features(self, bone: int, distance: str) -> list[Input]:
        values = self._source(bone)
        if not self._solver.reads_rotation:
            return values
        w, a, b, c = (values[index] for index in axis_first(self._settings.twist_axis))
        if distance == "TWIST_ANGLE":
            return [Node("2*atan2(b if a>=0 else -b,abs(a))", [w, a])]
        if distance == "SWING_ANGLE":
            # Negating a quaternion leaves these as they are.
            text = "({})/sqrt(a*a+b*b) if a*a+b*b>1e-12 else {}"
            across = (
                Node(text.format(*each), [w, a, b, c])
                for each in (("a*c-b*d", "c"), ("a*d+b*c", "d"))
            )
            return [Node("sqrt(a*a+b*b)", [w, a]), *across]
        return [Node("abs(a)", [w]), *(Node("b if a>=0 else -b", [w, each]) for each in values[1:])]

    def _distance(self, values: Array, distance: str) -> Node:
        nodes = []
        for bone, goal in enumerate(self._solver.features(values, distance)):
            letters = ascii_letters[: len(goal)]
            if distance in ("SWING_ANGLE", "QUATERNION"):
                # Scaling the input to length one keeps acos exact near a target.
                length = "+".join(f"{letter}*{letter}" for letter in letters)
                text = f"2*acos(min(1,abs({_sum(goal, 16)})/max(1e-9,sqrt({length}))))"
            else:
                gaps = (
                    f"pow({letter}{-x:+.9g},2)" for letter, x in zip(letters, goal, strict=True)
                )
                text = f"sqrt({'+'.join(gaps)})"
            nodes.append(Node(text, self._features(bone, distance)))
        if len(nodes) == 1:
            return nodes[0]
        return Node(f"sqrt({'+'.join(f'{x}*{x}' for x in ascii_letters[: len(nodes)])})", nodes)

    def _make_activation(self, index: int) -> Node:
        solver, target = self._solver, self._driver.targets[index]
        apart = self._distance(solver.targets[index], solver.distance_of(target))
        (function, radius), curve = solver.kernel_of(target), solver.curve_of(target)
        text = {
            "GAUSSIAN": f"exp({-1 / radius**2:.12g}*{{}})",
            "EXPONENTIAL": f"exp({-2 / radius:.12g}*{{}})",
            "LINEAR": f"max(0,1-{1 / radius:.12g}*{{}})",
            "CUBIC": f"max(0,1-pow({1 / radius:.12g}*{{}},3))",
            "QUINTIC": f"max(0,1-pow({1 / radius:.12g}*{{}},5))",
        }[function].format(apart.expression)
        if curve is None:
            return Node(text, apart.inputs)
        return Node(f"{CURVE_SPAN}*{text}", apart.inputs, curve * [CURVE_SPAN, 1])

    def _make_share(self, index: int) -> Node:
        if self._solver.inverse is None:
            return self._activation(index)
        row = self._solver.inverse[index]
        return linear(zip(row, map(self._activation, range(len(row))), strict=True), "clamp({})")

    @cached_property
    def _factor(self) -> Node:
        settings, solver = self._settings, self._solver
        shares = [(1.0, self._share(index)) for index in range(len(solver.targets))]
        if settings.normalize != "WITHIN_MEDIAN":
            return linear(
                shares, f"1/max({{}},{1 if settings.normalize == 'ABOVE_ONE' else '1e-9'})"
            )
        total = linear(shares, "max({},1e-9)")
        away = self._distance(solver.median, solver.distance_of(None))
        share = f"clamp((b-{settings.median_min:.9g})/{solver.median_span:.9g})"
        return Node(f"1/a if a>1 else lerp(1/a,1,{share})", [total, away])

    def _make_weight(self, index: int) -> Node:
        gain, plain = self._driver.targets[index].settings.gain, self._settings.normalize == "NONE"
        text = "a" if plain else "a*b"
        if gain != 1:
            text += f"*{gain:.9g}"
        inputs = [self._share(index)] if plain else [self._share(index), self._factor]
        return Node(f"{text} if {text}>{self._settings.threshold:.9g} else 0", inputs)


def _times(constant: Array, values: Sequence[Input]) -> list[Input]:
    """Make the nodes that multiply the quaternion `constant` by the one in `values`."""
    return [linear(zip(row, values, strict=True)) for row in quat.mul(constant, np.eye(4)).T]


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
