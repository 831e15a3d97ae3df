"""Four-legged skeletons of any build, with a blocky skin and a trot. No need of Blender."""

from dataclasses import dataclass

import numpy as np

from posewright.core.anim.clip import Clip
from posewright.core.anim.skeleton import Skeleton, forward_kinematics
from posewright.core.ik.two_bone import TwoBoneIK
from posewright.core.math import quat, vec

CYCLE, STANCE = 24, 0.6  # frames, and the share of them that a paw is down
FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
# Joints as (back, up) in heights. A leg has three segments and a paw; a foreleg has a blade too.
HIND = [(0, 1), (-0.16, 0.66), (0.1, 0.36), (0.06, 0.05), (-0.06, 0.03)]
FORE = [(0.08, 1.05), (-0.04, 0.88), (0.08, 0.58), (0, 0.24), (-0.02, 0.05), (-0.12, 0.03)]


@dataclass(frozen=True)
class Beast:
    """Lengths are metres. Its names say nothing of its parts or sides."""

    name: str
    height: float
    length: float
    width: float
    back: int = 3
    neck: int = 2
    tail: int = 5

    @property
    def legs(self):
        """The bones of each, by the name of its chain."""
        return {
            f"leg{rank}.{side}": [f"{word}_{mark}{n}" for n in range(len(joints) - 1)]
            for rank, word, joints in (("", "pata", HIND), ("2", "mano", FORE))
            for side, mark in (("L", "izq"), ("R", "der"))
        }

    @property
    def skeleton(self):
        """Standing at the origin and facing -Y."""
        rows, tall = {}, self.height

        def run(parent, names, points):
            for name, head, tail in zip(names, points, points[1:], strict=False):
                rows[name], parent = (parent, head, tail), name
            return parent

        def line(parent, word, count, start, end):
            return run(
                parent, [f"{word}{n}" for n in range(count)], np.linspace(start, end, count + 1)
            )

        rump, withers = (np.array([0, y * self.length, 1.05 * tall]) for y in (0.5, -0.5))
        loin, poll = rump + 0.15 * (withers - rump), withers + tall * np.array([0, -0.35, 0.35])
        run(None, ["suelo", "grupa"], [np.zeros(3), rump, loin])
        chest = line("grupa", "lomo", self.back, loin, withers)
        neck = line(chest, "cuello", self.neck, withers, poll)
        run(neck, ["cabeza"], [poll, poll + tall * np.array([0, -0.3, -0.1])])
        dock = rump + tall * np.array([0, 0.1, 0])
        line("grupa", "cola", self.tail, dock, dock + tall * np.array([0, 0.7, -0.3]))
        for chain, names in self.legs.items():
            parent, joints, at = (chest, FORE, withers) if "2" in chain else ("grupa", HIND, rump)
            x = self.width / 2 * (1 if chain.endswith("L") else -1)
            run(parent, names, np.array([(x, at[1] + y * tall, z * tall) for y, z in joints]))
        names = list(rows)
        heads, tails = (np.array([row[column] for row in rows.values()]) for column in (1, 2))
        parents = tuple(names.index(row[0]) if row[0] else -1 for row in rows.values())
        axes = quat.between(-vec.FORWARD, tails - heads)
        return Skeleton(self.name, tuple(names), parents, heads, tails, axes, np.zeros(3))

    def boxes(self):
        """The eight corners of each bone's skin, by name. Paws are flat on the floor."""
        skeleton, found = self.skeleton, {}
        paws = {names[-1] for names in self.legs.values()}
        for bone, name in enumerate(skeleton.names[1:], 1):
            trunk = name.startswith(("grupa", "lomo"))
            half = (
                0.45 * self.width
                if trunk
                else self.height * (0.07 if name[:2] in "cu ca" else 0.035)
            )
            ends = skeleton.heads[bone], skeleton.tails[bone]
            up = vec.unit(vec.cross(ends[1] - ends[0], vec.LEFT))
            corners = np.array(
                [e + half * (x * vec.LEFT + z * up) for e in ends for x in (-1, 1) for z in (-1, 1)]
            )
            if name in paws:
                corners[::2, 2] = 0
            found[name] = corners
        return found

    def trot(self, cycles=3):
        """Along -Y, nodding and wagging. The last frame repeats the first, travel aside."""
        skeleton, time = self.skeleton, np.arange(cycles * CYCLE + 1) / CYCLE
        at, wave, stride = skeleton.index, 2 * np.pi * time, 0.7 * self.height
        rotations = {at("cuello0"): quat.from_axis_angle(vec.LEFT, 0.1 * np.sin(2 * wave))}
        for n in range(self.tail):
            rotations[at(f"cola{n}")] = quat.yaw(0.6 * (n + 1) / self.tail * np.sin(wave))
        bounce = self.height * (0.01 * np.cos(2 * wave) - 0.04)
        translations = {
            at("grupa"): np.outer(time * stride, vec.FORWARD) + np.outer(bounce, vec.UP)
        }
        trunk = forward_kinematics(skeleton, len(time), rotations, translations)[1]
        for chain, names in self.legs.items():
            upper, lower, cannon, paw = map(at, names[-4:])
            steps, phase = np.divmod(time + self._lead(chain), 1)
            swing = np.maximum(phase - STANCE, 0) / (1 - STANCE)
            ahead = steps + vec.smoothstep(swing, 0, 1) + STANCE / 2 - self._lead(chain)
            lift = np.sin(np.pi * swing) ** 2
            place = np.outer(ahead * stride, vec.FORWARD) + np.outer(
                0.12 * self.height * lift, vec.UP
            )
            rotations[cannon] = quat.from_axis_angle(vec.LEFT, 0.4 * lift)
            rotations[paw] = rotations[cannon]
            first, second, third = np.diff(skeleton.heads[[upper, lower, cannon, paw]], axis=0)
            reach = (
                skeleton.heads[paw]
                + place
                - quat.rotate(rotations[cannon], third)
                - trunk[:, upper]
            )
            knee = TwoBoneIK(first, second, vec.unit(vec.cross(first, second)))
            rotations[upper], rotations[lower] = knee.aim(
                knee.bend_for(vec.norm(reach), 0.0), reach
            )
        return Clip(
            skeleton, *forward_kinematics(skeleton, len(time), rotations, translations), fps=30.0
        )

    def stance(self, chain, steps):
        """From the trot's own definition: the steps over which this paw is still."""
        return (np.arange(steps) / CYCLE + self._lead(chain)) % 1 + 1 / CYCLE <= STANCE

    @staticmethod
    def _lead(chain):
        return 0.5 * (chain in ("leg.R", "leg2.L"))


DEER = Beast("Deer", height=1.0, length=0.85, width=0.24)
BADGER = Beast("Badger", height=0.3, length=0.6, width=0.2, back=5, neck=1, tail=2)
