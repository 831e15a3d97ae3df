"""Convert poses of one skeleton into poses of another, each on its own.

The leading axis may be the frames of a clip, or the characters of a crowd.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..anim.clip import Clip
from ..anim.root_path import RootPath
from ..anim.skeleton import forward_kinematics
from ..ik.helper_bones import find_helper_bones
from ..ik.motion import Motion
from ..ik.rigid_limbs import prepare_rigid_limbs
from ..math import quat, vec
from ..math.time_filter import TimeFilter
from ..math.vec import FLAT, UP, Array
from ..rig import stance
from ..rig.body.extras import toes_of, twist_bones
from ..rig.body.model import Body
from ..rig.body.posture import hip_sag
from ..rig.girth import hip_thickness, same_girth
from ..rig.palm import palm_length
from ..rig.reference import describe_rest, rest_bearing
from ..rig.sole import find_soles, standing_height
from .chains import Chain, Link, link_chains
from .character import Character
from .hands import HandGoals
from .idle import RotationCopier, relaxed_rotations, same_bones
from .options import RetargetOptions
from .own_stance import with_own_stance
from .paws import PawGoals
from .source import SourceMetrics
from .transfer import Transfer

NO_SOLVING = 3  # from this level on, a chain that is off copies a source that matches it

# A body that lies or sits on the floor, where the hips' height is its thickness and not its legs.
CLEAR_OF_FLOOR = (0.15, 0.5)  # leg lengths under the pelvis, over which it is a leap or a swim


class Retargeter:
    """The chains between two bodies, prepared for one level of detail.

    The bones of chains that are off at that level are idle. A `lean` retargeter leaves those out of
    its clips where it can.
    """

    def __init__(
        self,
        source: Body,
        character: Character,
        chains: Sequence[Chain],
        options: RetargetOptions,
        lean: bool,
    ) -> None:
        self.source, self.character, self._options = source, character, options
        whole, level = character.body, options.lod
        links = link_chains(chains, source, whole)
        running = [link for link in links if link.settings.lod >= level]
        offsets = {whole.skeleton.index(n): v for n, v in options.bone_map.offsets.items()}
        pins = find_helper_bones(
            whole, options.hands.pin_helpers, options.bone_map.pins, _bones(links)
        )
        self._prepare_idle([link for link in links if link not in running], offsets)

        # Faces, hair and unmapped fingers only follow, and can be most of a rig.
        wanted = {*_bones(running if lean else links), *offsets, *pins, *pins.values()}
        self._kept = kept = self._needed(wanted)
        index = {bone: number for number, bone in enumerate(kept)}
        self.body, self._reference = whole.subset(kept), character.reference.rotations[kept]
        self.links = [replace(k, target=tuple(map(index.__getitem__, k.target))) for k in running]
        matching = character.matching[kept]
        self._transfer = Transfer(source, self.body, matching, character.shares_pose, self.links)
        self._offsets = {index[b]: v for b, v in offsets.items() if b not in self.idle}
        self.pins = {index[a]: index[b] for a, b in pins.items()} if level < NO_SOLVING else {}
        self._idle_rows = {index[b]: row for row, b in enumerate(self.idle) if b in index}
        legs = zip(character.soles, self.body.legs, strict=True)
        self._soles = [replace(sole, leg=leg) for sole, leg in legs]
        self._weights = {
            k.name: k.settings.weight * (k.settings.rotation != "NONE") for k in running
        }
        self._ik = {link.name: link.settings.ik * link.settings.weight for link in running}
        # Hips that do not rotate would stay as they rest, so a tipped character is stood up.
        self._upright = None
        if self._weights.get("hips") == 0 and describe_rest(whole).startswith("tipped"):
            self._upright = quat.between(quat.unrotate(rest_bearing(whole), UP), UP)
            self._hips_height = _hips_height(whole)
        self._palm_length = palm_length(whole)
        self._hands = HandGoals(source, whole, options.hands) if whole.arms else None
        self._paws = None
        self._own_stance = character.shares_pose and (source.crouches or whole.crouches)
        self._sags = (hip_sag(source), hip_sag(whole)) if self._own_stance else (0.0, 0.0)
        # Heights scale from a level that both bodies have: the ankles, as feet need not scale.
        self._source_level: float | None = None
        self._level = float(np.mean([sole.depth for sole in self._soles]))
        if not whole.arms:  # or an animal's hips, as two kinds stand with other bends
            soles = find_soles(source, quat.identity(len(source.skeleton)))
            floors = standing_height(source, soles), standing_height(whole, character.soles)
            self._paws = PawGoals(source, whole, floors)
            self._source_level = source.centre(source.rest)[0, 2] - floors[0]
            self._level = whole.centre(whole.rest)[0, 2] - floors[1]

        self.posed: list[int] | None = None  # if only some of the clip's bones have values
        limbs = [limb for limb in self.body.limbs.values() if limb.name in self._ik]
        # Hands and paws are placed with an eye on all the limbs.
        if (
            lean
            and not whole.skeleton.stand_ins
            and all(limb.kind == "leg" and whole.arms for limb in limbs)
        ):
            own, real = self.body.skeleton, character.completed_rig.subset(kept).parents
            adopted = [bone for bone, parent in enumerate(own.parents) if parent != real[bone]]
            adopted += [real[bone] for bone in adopted if real[bone] >= 0]
            below = [bone for limb in limbs for bone in own.below(limb.upper)]
            pinned = *self.pins, *self.pins.values(), *self._offsets
            self.posed = own.with_ancestors([*_bones(self.links), *adopted, *below, *pinned])

    def _prepare_idle(self, links: Sequence[Link], offsets: Mapping[int, Sequence[float]]) -> None:
        """Decide which idle bones copy the source's, and the relaxed pose of the others."""
        whole, options = self.character.body, self._options
        copied: dict[int, int] = {}
        self.idle: list[int] = []  # bones of the whole character
        for link in links:
            limb = whole.limbs.get(link.name)
            twists = [each.bone for each in twist_bones(whole, limb)] if limb else []
            for bones in (link.target, *([bone] for bone in twists if bone not in link.target)):
                self.idle += bones
                if options.lod >= NO_SOLVING and link.name != "hips":
                    found = same_bones(self.source.skeleton, whole.skeleton, bones)
                    copied |= zip(bones, found or (), strict=False)
        self.idle = list(dict.fromkeys(self.idle))
        self._copied = [self.idle.index(bone) for bone in copied]
        self._copier = RotationCopier(self.source, list(copied.values()), whole, list(copied))
        self._relaxed = quat.identity(0)
        if self.idle:
            self._relaxed = relaxed_rotations(self.character, options.hands.arm_spacing)[self.idle]
        for row, bone in enumerate(self.idle):
            if bone in offsets:
                offset = _offset(whole.skeleton.orientations[bone], offsets[bone])
                self._relaxed[row] = quat.mul(self._relaxed[row], offset)

    def _needed(self, wanted: set[int]) -> list[int]:
        """Return the `wanted` bones, those that the solver and steps use, and their parents."""
        body, rig, options = self.character.body, self.character.completed_rig, self._options
        named = options.kept_bones
        bones = {*body.roles.values(), body.chest, *map(rig.index, named), *wanted}
        bones |= {each.bone for limb in body.limbs.values() for each in twist_bones(body, limb)}
        bones |= {b for b, parent in enumerate(rig.parents) if parent != body.skeleton.parents[b]}
        bones |= body.skeleton.stand_ins | {toe for leg in body.legs for toe in toes_of(body, leg)}
        return sorted(rig.with_ancestors(body.skeleton.with_ancestors(bones)))

    def idle_rotations(self, clip: Clip) -> Array:
        """Return each idle bone's rotation from where its parent carries it: (1 or N, idle, 4)."""
        if not self._copied:
            return self._relaxed[None]
        rotations = np.array(
            np.broadcast_to(self._relaxed, (len(clip), *self._relaxed.shape)), order="F"
        )
        rotations[:, self._copied] = self._copier.rotations(clip)
        return rotations

    def scale(self, metrics: SourceMetrics) -> Array:
        """Return the character's units for each of the source's: (1,) or (N,)."""
        given = self._options.retarget.scale
        return np.full_like(metrics.leg, given) if given else self.body.leg_length() / metrics.leg

    def travel(self, metrics: SourceMetrics) -> Array:
        """Return the character's units of travel for each of the source's: (1,) or (N,)."""
        hips = next((link.settings for link in self.links if link.name == "hips"), None)
        mode = hips.translation if hips else "NONE"
        scale = self.scale(metrics)
        return scale if mode in ("SCALED", "STRETCH") else np.full_like(scale, mode == "ABSOLUTE")

    def path(self, clip: Clip, metrics: SourceMetrics, floor: Array) -> Array:
        """Return where the point between the character's hips goes, (N, 3), over its `floor`."""
        centre, legs = self.source.centre(clip), self.body.leg_length() / metrics.leg
        source_level = metrics.depth if self._source_level is None else self._source_level
        above = centre[:, 2] - metrics.floor
        height = self._level + (above - source_level + self._sags[0]) * legs - self._sags[1]
        if self.body.arms:
            height = self._lying(clip, above / metrics.leg, height)
        along = (centre - metrics.origin) * self.travel(metrics)[:, None]
        path: Array = (self.body.skeleton.origin + along) * FLAT + (floor + height)[:, None] * UP
        return path

    def root_path(self, root: RootPath, metrics: SourceMetrics) -> RootPath:
        """Scale the path of a whole clip's root to the character, as `path` does the hips'."""
        travel = float(self.travel(metrics)[0])
        weight = next((link.settings.weight for link in self.links if link.name == "hips"), 0.0)
        legs = self.body.leg_length() / metrics.leg[0] if travel else 0.0
        along = (root.position - metrics.origin) * (travel * FLAT + legs * UP) * weight
        return replace(root, position=self.body.skeleton.origin + along, bone=None)

    def _lying(self, clip: Clip, above: Array, height: Array) -> Array:
        """Correct the hips' `height`, (N,), in the poses where the source is down on the floor.

        `above`, (N,), is the source's in leg lengths. The part of it that is the source's thickness
        becomes the character's thickness, and only the gap under that scales with the legs.
        """
        if not (weight := stance.laid_out(stance.leg_steepness(self.source, clip))).any():
            return height
        thickness = hip_thickness(self.source, clip)
        gap = above - thickness
        if not same_girth(self.source, self.character.body):
            # A stout source may be posed deep in the floor, and the character still lies on it.
            gap = np.maximum(gap, np.minimum(above, 0.0))
        own = hip_thickness(self.source, clip, self.character.body)
        lying = (own + gap) * self.body.leg_length()
        weight *= 1 - vec.smoothstep(gap, *CLEAR_OF_FLOOR)
        corrected: Array = height + weight * (lying - height)
        return corrected

    def pose(self, clip: Clip, metrics: SourceMetrics, floor: Array, idle: Array) -> Motion:
        """Pose the character as each of the N poses of `clip`, and set goals on its hands or paws.

        `floor`, (1,) or (N,), is the character's floor height, and `idle` is from `idle_rotations`.
        The motion has no foot contacts, since those need a whole clip.
        """
        body, skeleton = self.body, self.body.skeleton
        rotations = self._transfer.rotations(clip, metrics.reference)
        if self._upright is not None:
            rotations = {bone: quat.mul(self._upright, own) for bone, own in rotations.items()}
        translations = self._transfer.translations(clip, rotations, self.scale(metrics))
        translations = {
            bone: shift for bone, shift in translations.items() if bone not in skeleton.connected
        }
        resting = {bone: idle[:, row] for bone, row in self._idle_rows.items()}
        if (travel := self.travel(metrics)).any() or self._upright is not None:
            legs = [leg.upper for leg in body.legs]
            unplaced = Clip(
                skeleton,
                *forward_kinematics(skeleton, len(clip), rotations, translations, legs, resting),
                1,
            )
            weight = next(link.settings.weight for link in self.links if link.name == "hips")
            wanted = self.path(clip, metrics, floor)
            if not travel.any():
                wanted = skeleton.origin * FLAT + np.outer(floor + self._hips_height, UP)
            translations[body.mover] = (wanted - body.centre(unplaced)) * weight

        arrays = forward_kinematics(
            skeleton, len(clip), rotations, translations, self.posed, resting
        )
        posed = Clip(skeleton, *arrays, clip.fps, clip.start)
        for bone in (bone for bone in skeleton.order if bone in self._offsets):
            offset = _offset(skeleton.orientations[bone], self._offsets[bone])
            posed = posed.reposed({bone: quat.mul(posed.rotations[:, bone], offset)})
        motion = Motion(
            body=body,
            clip=posed,
            reference=self._reference,
            time_filter=TimeFilter(clip.fps),
            soles=self._soles,
            foot_contacts=[],
            palm_length=self._palm_length,
            foot_ik_weights=[self._ik.get(leg.name, 0.0) for leg in body.legs],
            floor=float(floor[0]),
            ground_velocity=np.zeros(3),
            driven=frozenset({*rotations, *translations, *self._offsets}),
            root_motion_bone=body.mover,
            source_frames=np.arange(len(posed), dtype=float),
            resting=frozenset(resting),
            helper_bones=self.pins,
            twist_posed=not body.arms,
        )
        if self._paws:
            motion = self._paws.added_to(motion, clip, metrics, floor, travel, self._ik)
        if self._own_stance:
            motion = with_own_stance(motion, self.source, clip, metrics, self._weights)
        motion = prepare_rigid_limbs(motion)
        if self._hands:
            if self._weights.get("hips") == 0:  # so the hands must not go by the source's heading
                hips = self.source.hips
                facing = quat.mul(motion.from_reference(body.hips), metrics.reference[:, hips])
                clip = clip.reposed({hips: facing})
            motion = self._hands.added_to(motion, clip, metrics, floor, self._weights, self._ik)
        return motion

    def advice(self, motion: Motion, clip: Clip, metrics: SourceMetrics) -> list[str]:
        """Return warnings about the goals that `pose` has set on `motion`."""
        return self._hands.advice(motion, clip, metrics) if self._hands else []


def _hips_height(body: Body) -> float:
    """Return how high the hip joints are over the soles, with the rest pose stood upright."""
    bearing = rest_bearing(body)
    soles = find_soles(body, np.tile(bearing, (len(body.skeleton), 1)))
    legs = ((sole.depth, *sole.leg.joints(body.rest)) for sole in soles)
    return max(float(low + quat.rotate(bearing, hip - ankle)[0, 2]) for low, hip, _, ankle in legs)


def _bones(links: Sequence[Link]) -> set[int]:
    return {bone for link in links for bone in link.target}


def _offset(axes: Array, angles: Sequence[float]) -> Array:
    """Return the world rotation at rest that XYZ Euler `angles` make in a bone's `axes`."""
    return quat.mul(quat.mul(axes, quat.from_euler(np.array(angles), "XYZ")), quat.inverse(axes))
