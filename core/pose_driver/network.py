"""Compile a solver to expressions that Blender evaluates without Python."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from string import ascii_letters

import numpy as np

from ..math import quat
from ..math.vec import Array
from .coordinates import MIN_SINE, axis_first
from .expressions import (
    Channel,
    Input,
    Node,
    inlined,
    largest,
    linear,
    squared_length,
    weighted_sum,
)
from .solver import Solver

CURVE_SPAN = 100  # keys on a driver's curve merge if they are close, so its X is stretched
_SWING_TERMS = ("(a*a+b*b)", "(a*c-b*d)", "(a*d+b*c)")  # a swing's features, times a length


class Network:
    """The expressions that compute one driver's weights.

    `frames` holds each source bone's rest in the eval-space bone: rotations, (bones, 4), and
    locations, (bones, 3). A driver costs far more than its arithmetic, so stages are written into
    each other where they fit.
    """

    def __init__(self, solver: Solver, frames: tuple[Array, Array] | None) -> None:
        self._solver, self._frames = solver, frames
        self._driver, self._settings = solver.driver, solver.settings
        self._bones = range(len(solver.driver.sources))
        # Nodes are made as they are asked for, so nothing is built that no output uses.
        self._source, self._features = cache(self._make_source), cache(self._make_features)
        self._coordinates, self._held = cache(self._make_coordinates), cache(self._make_held)
        self._activation, self._share = cache(self._make_activation), cache(self._make_share)
        self.weight = cache(self._make_weight)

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

    def _twist_first(self, bone: int) -> list[Input]:
        return [self._source(bone)[index] for index in axis_first(self._settings.twist_axis)]

    def _make_features(self, bone: int, distance: str) -> list[Input]:
        values = self._source(bone)
        if not self._solver.reads_rotation or distance == "QUATERNION":
            return values
        w, a, b, c = self._twist_first(bone)
        if distance == "TWIST_ANGLE":
            # Measured from the twist that is opposite the seam.
            middle = self._solver.seam - math.pi
            cos, sin = math.cos(middle / 2), math.sin(middle / 2)
            along, across = weighted_sum((cos, sin), 12), weighted_sum((-sin, cos), 12)
            text = f"2*atan2({across} if {along}>=0 else -({across}),abs({along})){middle:+.12g}"
            return [Node(text, [w, a])]
        if distance == "SWING_ANGLE":
            # Negating a quaternion leaves these as they are.
            text = "{}/sqrt(a*a+b*b) if a*a+b*b>1e-12 else {}"
            sides = zip(_SWING_TERMS[1:], "cd", strict=True)
            swing = (Node(text.format(*each), [w, a, b, c]) for each in sides)
            return [Node("sqrt(a*a+b*b)", [w, a]), *swing]
        return [Node("abs(a)", [w]), *(Node("b if a>=0 else -b", [w, each]) for each in values[1:])]

    def _make_coordinates(self, distance: str) -> list[Input]:
        if not self._solver.is_curved(distance):
            return [each for bone in self._bones for each in self._features(bone, distance)]
        if distance == "SWING_ANGLE":
            axes = [
                f"({term}/sqrt(a*a+b*b) if a*a+b*b>1e-12 else {own})"
                for term, own in zip(_SWING_TERMS[1:], "cd", strict=True)
            ]
            sine, cosine, inputs = "sqrt(c*c+d*d)", "sqrt(a*a+b*b)", self._twist_first
        else:
            axes = [f"({each} if a>=0 else -{each})" for each in "bcd"]
            sine, cosine, inputs = "sqrt(b*b+c*c+d*d)", "abs(a)", self._source
        angle = f"2*atan2({sine},{cosine})/max({sine},{MIN_SINE})"
        return [Node(f"{axis}*{angle}", inputs(bone)) for bone in self._bones for axis in axes]

    def _make_held(self, distance: str) -> list[list[Input]] | None:
        """Make each bone's features with the pose pulled back to the outermost targets."""
        if (planes := self._solver.hold_planes(distance)) is None:
            return None
        points = self._coordinates(distance)
        past = largest(*planes, points, "max(1,{})")
        rests = self._solver.coordinates(self._solver.rest, [distance])
        held: list[Input] = [
            Node(f"(a{-rest:+.9g})/max(1,b){rest:+.9g}", [each, past])
            for each, rest in zip(points, rests, strict=True)
        ]
        size = len(held) // len(self._bones)
        bones = [held[first : first + size] for first in range(0, len(held), size)]
        if not self._solver.is_curved(distance):
            return bones
        angle = f"sqrt({squared_length(size)})"
        axes = [f"{x}*sin({angle}/2)/max({angle},{MIN_SINE})" for x in ascii_letters[:size]]
        return [[Node(text, own) for text in (f"cos({angle}/2)", *axes)] for own in bones]

    def _swing_distance(self, bone: int, goal: Array) -> Node:
        """Make a swing's distance straight from the bone's rotation."""
        length = f"sqrt((a*a+b*b)*({squared_length(4)}))"
        text = (
            f"2*acos(min(1,abs({weighted_sum(goal, 16, _SWING_TERMS)})/{length} if a*a+b*b>1e-12 "
            f"else abs({weighted_sum(goal[1:], 9, 'cd')})))"
        )
        return Node(text, self._twist_first(bone))

    def _distance(self, values: Array, distance: str, holds: bool = False) -> Node:
        nodes, held = [], self._held(distance) if holds else None
        for bone, goal in enumerate(self._solver.features(values, distance)):
            if distance == "SWING_ANGLE" and not held:
                nodes.append(self._swing_distance(bone, goal))
                continue
            if distance in ("SWING_ANGLE", "QUATERNION"):
                # Scaling the input to length one keeps acos exact near a target.
                length = f"max(1e-9,sqrt({squared_length(len(goal))}))"
                text = f"2*acos(min(1,abs({weighted_sum(goal, 16)})/{length}))"
            else:
                gaps = (f"pow({a}{-x:+.9g},2)" for a, x in zip(ascii_letters, goal, strict=False))
                text = f"sqrt({'+'.join(gaps)})"
            nodes.append(Node(text, held[bone] if held else self._features(bone, distance)))
        return nodes[0] if len(nodes) == 1 else Node(f"sqrt({squared_length(len(nodes))})", nodes)

    def _make_activation(self, index: int) -> Node:
        solver, target = self._solver, self._driver.targets[index]
        if solver.directional:
            points = [each for kind in solver.band_distances for each in self._coordinates(kind)]
            around = "clamp(1-({}))" if self._settings.hold else "clamp(1-abs({}))"
            return largest(*solver.bands(index), points, around)
        apart = self._distance(solver.targets[index], solver.distance_of(target), holds=True)
        (function, radius), curve = solver.kernel_of(target), solver.curve_of(target)
        text = {
            "GAUSSIAN": f"exp({-1 / radius**2:.12g}*{{0}})",
            "EXPONENTIAL": f"exp({-2 / radius:.12g}*{{0}})",
            "LINEAR": f"max(0,1-{1 / radius:.12g}*{{0}})",
            "CUBIC": f"max(0,1-pow({1 / radius:.12g}*{{0}},3))",
            "QUINTIC": f"max(0,1-pow({1 / radius:.12g}*{{0}},5))",
        }[function]
        if floor := solver.rest_activation(index):
            text = f"max(0,{text}-{floor:.12g})*{1 / (1 - floor):.12g}"
        text = text if curve is None else f"{CURVE_SPAN}*{text}"
        node = inlined(text, [apart]) or Node(text.format("a"), [apart])
        return node if curve is None else replace(node, curve=curve * [CURVE_SPAN, 1])

    def _make_share(self, index: int) -> Node:
        if self._solver.inverse is None:
            return self._activation(index)
        row = self._solver.inverse[index]
        return linear(zip(row, map(self._activation, range(len(row))), strict=True), "clamp({})")

    @cached_property
    def _normalising(self) -> tuple[Node, bool]:
        """Return the factor that normalises the weights, and whether it has the shares in it."""
        settings, solver = self._settings, self._solver
        shares = [self._share(index) for index in range(len(solver.targets))]
        least = 1 if settings.normalize == "ABOVE_ONE" else "1e-9"
        if settings.normalize != "WITHIN_MEDIAN":
            slots = "+".join(f"{{{index}}}" for index in range(len(shares)))
            if solver.inverse is not None and (one := inlined(f"1/max({slots},{least})", shares)):
                return one, True
            return linear(((1.0, each) for each in shares), f"1/max({{}},{least})"), False
        total = linear(((1.0, each) for each in shares), "max({},1e-9)")
        away = self._distance(solver.median, solver.distance_of(None))
        share = f"clamp((b-{settings.median_min:.9g})/{solver.median_span:.9g})"
        return Node(f"1/a if a>1 else lerp(1/a,1,{share})", [total, away]), False

    def _make_weight(self, index: int) -> Node:
        gain, share = self._driver.targets[index].settings.gain, self._share(index)
        text = "{0}" if gain == 1 else f"{{0}}*{gain:.9g}"
        inputs, written_in = [share], False
        if self._settings.normalize != "NONE":
            (factor, written_in), text = self._normalising, text + "*{1}"
            inputs.append(factor)
        text = f"{text} if {text}>{self._settings.threshold:.9g} else 0"
        one = inlined(text, [share, Node("a", [factor])]) if written_in else None
        return one or Node(text.format("a", "b"), inputs)


def _times(constant: Array, values: Sequence[Input]) -> list[Input]:
    """Make the nodes that multiply the quaternion `constant` by the one in `values`."""
    return [linear(zip(row, values, strict=True)) for row in quat.mul(constant, np.eye(4)).T]
