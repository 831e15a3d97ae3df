"""How settings are declared, and those of the motion stack that are not one step's alone.

The sidebar's properties, the command line's flags and the manual's tables are made from these.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from numbers import Integral, Real
from typing import Any, TypeVar

from .errors import PosewrightError, listing

LAST_FRAME = 1_048_574  # Blender's own limit
LAST_LOD = 7


@dataclass(frozen=True)
class Spec:
    """One setting: its default, its limits, and how the interface shows it."""

    default: Any
    label: str
    description: str
    low: float = -math.inf
    high: float = math.inf
    unit: Any = "NONE"  # Blender's subtypes: NONE, FACTOR, ANGLE, DISTANCE; or VELOCITY
    choices: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # label, description
    keyable: bool = False

    def check(self, name: str, value: Any) -> None:
        """Refuse a value that the setting called `name` cannot take."""
        if self.choices:
            fits = isinstance(value, str) and value in self.choices
            wanted = f"one of {listing(self.choices, most=10)}"
        elif isinstance(self.default, bool):
            fits, wanted = isinstance(value, bool), "true or false"
        else:
            whole = isinstance(self.default, int)
            fits = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
            # Blender stores single precision, which can land just outside a limit.
            fits = fits and self.low - 1e-6 <= value <= self.high + 1e-6
            kind, digits = ("a whole number", ".0f") if whole else ("a number", "g")
            wanted = f"{kind} from {self.low:{digits}} to {self.high:{digits}}"
            if self.unit == "ANGLE":
                wanted += ", in radians"
        if not fits:
            raise PosewrightError(f"'{name}' is {value!r}; it must be {wanted}.")


def setting(default: Any, label: str, description: str, *limits: Any, **more: Any) -> Any:
    """Declare a field of a group of settings. The arguments are those of Spec."""
    spec = Spec(default, label, description, *limits, **more)
    return field(default=default, metadata={"spec": spec})


def influence(description: str) -> Any:
    """Declare a step's influence, which can be keyed from 0 to 1."""
    return setting(1.0, "Influence", description, 0, 1, "FACTOR", keyable=True)


def last_lod(default: int) -> Any:
    """Declare the last level of detail at which a step or a chain runs."""
    description = (
        "Run this at every level of detail from 0 up to this level, and skip it at higher levels. "
        "Level 0 has the most detail"
    )
    return setting(default, "Last LOD", description, 0, LAST_LOD)


def specs(group: Any) -> Mapping[str, Spec]:
    """Return each setting's Spec by its name, for a group of settings or its class."""
    return _specs(group if isinstance(group, type) else type(group))


@cache
def _specs(group: Any) -> Mapping[str, Spec]:
    return {each.name: each.metadata["spec"] for each in fields(group) if each.metadata}


@dataclass(frozen=True)
class Checked:
    """A group of settings that refuses bad values."""

    def __post_init__(self) -> None:
        for name, spec in specs(self).items():
            spec.check(name, getattr(self, name))


Settings = TypeVar("Settings", bound=Checked)


def find_group(groups: Iterable[Checked], kind: type[Settings]) -> Settings:
    """Return the group of settings that is of this class."""
    return next(group for group in groups if isinstance(group, kind))


def _axes(*names: str) -> dict[str, tuple[str, str]]:
    return {
        "AUTO": ("Automatic", "Work it out from the body and its motion"),
        **{name: (name, "") for name in names},
    }


_FACINGS = _axes("X", "Y", "-X", "-Y")
_FRAMES = (-LAST_FRAME, LAST_FRAME)


@dataclass(frozen=True)
class RetargetSettings(Checked):
    """Reference pose and placement.

    In a script or a command, giving `floor` or `source_floor` also ticks Set Floor or Set Source
    Floor. Giving `reference_frame` sets `reference` to `FRAME`.
    """

    reference: str = setting(
        "AUTO",
        "Reference",
        "The pose in which source and character count as matching",
        choices={
            "AUTO": ("Automatic", "Line up both bodies from their joints and the motion"),
            "REST": ("Rest Poses", "The two rest poses already match"),
            "FRAME": ("Source Frame", "One frame of the source matches the character at rest"),
        },
    )
    reference_frame: int = setting(
        1, "Frame", "The source frame that matches the character's rest pose", *_FRAMES
    )
    skip_t_pose: bool = setting(
        True,
        "Skip Leading T-Pose",
        "If the capture starts with a brief T-pose, replace it with the pose that comes next",
    )
    scale: float = setting(
        0.0,
        "Travel Scale",
        "Multiply the distance that the source travels by this. At 0, it is worked out from the "
        "lengths of the two rigs' legs",
        0.0,
        1e6,
    )
    source_up: str = setting(
        "AUTO",
        "Source Up",
        "The world axis that points up in the source's motion",
        choices=_axes("X", "Y", "Z", "-X", "-Y", "-Z"),
    )
    source_facing: str = setting(
        "AUTO",
        "Source Faces",
        "The world axis that the source faces at the start, once it is stood upright. This "
        "decides which side is its left",
        choices=_FACINGS,
    )
    target_facing: str = setting(
        "AUTO",
        "Character Faces",
        "The axis that the character faces in its rest pose. This decides which side is its left",
        choices=_FACINGS,
    )
    use_source_floor: bool = setting(
        False,
        "Set Source Floor",
        "Type the height of the source's floor. If this is off, the floor is found from the "
        "planted feet",
    )
    source_floor: float = setting(
        0.0, "Source Floor", "Height of the floor under the source", -1e6, 1e6, "DISTANCE"
    )
    use_floor: bool = setting(
        False,
        "Set Floor",
        "Type the height of the character's floor. If this is off, the floor is where the "
        "character stands",
    )
    floor: float = setting(
        0.0, "Floor", "Height of the floor under the character", -1e6, 1e6, "DISTANCE"
    )
    start_at_character: bool = setting(
        False,
        "Start at Character",
        "Start the motion where the character stands, facing the way that it faces. If this is "
        "off, the character moves in the same world directions as the source",
    )
    start_by: str = setting(
        "AUTO",
        "Line Up",
        "Which point of the source Start at Character puts where the character stands",
        choices={
            "AUTO": ("Automatic", "Use Rig for a game's clips, and Body for motion capture"),
            "RIG": (
                "Rig",
                "The source's root or origin, so that all of its clips get the same placement",
            ),
            "BODY": ("Body", "The source's hips, as they are when the clip starts"),
        },
    )
    turn: float = setting(
        0.0, "Turn", "Turn the whole motion to the left by this angle", -math.tau, math.tau, "ANGLE"
    )
    bone_scale: str = setting(
        "AUTO",
        "Bone Scale",
        "Which of the character's bones copy the source's animated scale",
        choices={
            "AUTO": (
                "Automatic",
                "Every bone in a chain, unless its scale would move a foot or a pinned hand",
            ),
            "ALL": ("All", "Every bone in a chain, even if feet then leave the ground"),
            "NONE": ("None", "Keep every bone at its own size"),
        },
    )
    shape_keys: bool = setting(
        True, "Shape Keys", "Copy the source's shape key animation to shape keys of the same name"
    )


ONE_CLIP_SETTINGS = ("bone_scale", "shape_keys")  # sequences and motion matching carry only poses


@dataclass(frozen=True)
class PartSettings(Checked):
    """Part of the body.

    These are for a retarget on to one of the character's actions. In Python, `part` may also be a
    list of the names of chains.
    """

    part: str = setting(
        "WHOLE_BODY",
        "Part",
        "The chains that come from the source. All other bones keep the character's action",
        choices={
            "WHOLE_BODY": ("Whole Body", "Every chain"),
            "UPPER_BODY": ("Upper Body", "The spine, head, arms and fingers"),
            "ARMS": ("Arms", "Both arms, from the clavicles to the fingers"),
            "LEFT_ARM": ("Left Arm", "The left arm, from the clavicle to the fingers"),
            "RIGHT_ARM": ("Right Arm", "The right arm, from the clavicle to the fingers"),
            "HEAD": ("Head", "The neck and the head"),
            "HANDS": ("Hands", "The fingers of both hands"),
            "LOWER_BODY": ("Lower Body", "The hips and the legs, with their travel"),
            "CHAINS": ("Chosen Chains", "The chains that you pick"),
        },
    )
    part_delay: int = setting(
        0,
        "Delay",
        "How many frames of the character's action play before the part starts",
        0,
        100_000,
    )
    part_ease: int = setting(
        8,
        "Ease",
        "How many frames the part takes to fade in if it starts late, and to fade out if it ends "
        "early",
        0,
        1000,
    )


@dataclass(frozen=True)
class FootSettings(Checked):
    """Foot IK."""

    foot_ik: bool = setting(True, "Foot IK", "Keep planted feet still and on the ground")
    foot_lock: float = influence("How firmly planted feet are held")
    foot_ik_lod: int = last_lod(2)
    contact_speed: float = setting(
        0.3,
        "Max Speed",
        "A foot near the floor counts as planted only while it is slower than this, in leg "
        "lengths a second",
        0.01,
        5,
    )
    contact_height: float = setting(
        0.1,
        "Max Height",
        "A slow foot counts as planted only while it is lower than this, in leg lengths",
        0.005,
        1,
    )
    release: float = setting(
        0.3,
        "Let Go At",
        "Let go of a planted foot that would be held further than this from its animated place, "
        "in leg lengths. The limit is wider for very short legs under wide hips",
        0.01,
        1,
    )
    soft_reach: float = setting(
        0.01,
        "Soft Reach",
        "Keep the knee from snapping straight. It slows down over this last share of the leg's "
        "full reach, so 0.01 is the last 1 percent",
        0,
        0.1,
    )
    pelvis_drop: float = setting(
        0.1,
        "Pelvis Drop",
        "How far the hips may sink so that the feet reach the ground, in leg lengths",
        0,
        0.5,
    )
    ankle_limit: float = setting(
        math.radians(35),
        "Ankle Limit",
        "With Slope, how far a sole may tilt to lie on the ground",
        0,
        math.radians(80),
        "ANGLE",
    )
    foothold: float = setting(
        0.25,
        "Foothold",
        "With Slope, how far a footprint may move to miss the edge of a stair, in leg lengths",
        0,
        0.5,
    )


@dataclass(frozen=True)
class HandSettings(Checked):
    """Hands."""

    hands_together: float = setting(
        1.0,
        "Together",
        "Where the source's hands come together, as in a clap, bring the character's together too",
        0,
        1,
        "FACTOR",
    )
    hand_range: float = setting(
        0.85,
        "Range",
        "Together acts only while the source's palms are within this many arm lengths of each "
        "other",
        0.05,
        4,
    )
    hands_on_floor: float = setting(
        1.0,
        "On Floor",
        "Keep a hand on the floor where the source's hand touches it, and never below the floor",
        0,
        1,
        "FACTOR",
    )
    hand_turn: float = setting(
        math.radians(5),
        "Max Turn",
        "How far Together and On Floor may turn the arms to put the hands in place. The limit is "
        "on the average turn of the upper arms and forearms. At 0, both are off",
        0,
        math.radians(90),
        "ANGLE",
    )
    arm_spacing: float = setting(
        0.0,
        "Arm Spacing",
        "Hold lowered arms further out, to clear a bulky body",
        math.radians(-30),
        math.radians(60),
        "ANGLE",
    )
    pin_helpers: bool = setting(
        True, "Pin IK Bones", "Make bones such as ik_foot_l follow the hand or foot they belong to"
    )


@dataclass(frozen=True)
class DetailSettings(Checked):
    """Level of detail."""

    lod: int = setting(
        0,
        "LOD",
        "The level of detail. By default, 0 moves everything, 1 leaves out the fingers and Body "
        "Contact, and 2 moves only the hips, spine and legs. From 3 on, only the hips are solved",
        0,
        LAST_LOD,
    )


@dataclass(frozen=True)
class RootSettings(Checked):
    """Root motion."""

    root_motion: str = setting(
        "KEEP",
        "Travel",
        "Which bone or object carries the character's movement over the ground",
        choices={
            "KEEP": (
                "Keep",
                "Leave the travel on the hips, or wherever the character's own action has it",
            ),
            "ROOT": (
                "On Root Bone",
                "Move the travel to the root bone, or to the object if there is no root bone",
            ),
            "OBJECT": ("On Object", "Move the travel to the armature object"),
            "IN_PLACE": ("In Place", "Remove the travel, keeping sway and bounce"),
        },
    )
    root_source: str = setting(
        "AUTO",
        "From",
        "Where the travel is taken from",
        choices={
            "AUTO": (
                "Automatic",
                "Copy the source's root if it has one that stays with the body, or else follow "
                "the hips",
            ),
            "ROOT": (
                "Source's Root",
                "Copy the source's root, even if the body walks away from it",
            ),
            "BODY": ("Body", "Follow the hips over the ground, whatever root the source has"),
        },
    )
    root_turns: bool = setting(
        False,
        "Include Turning",
        "Move or remove the body's turning along with its travel. "
        "A root that is copied from the source keeps its own turning even if this is off",
    )
    root_height: bool = setting(
        False,
        "Include Height",
        "Move or remove the height of jumps and climbs along with the travel. "
        "A root that is copied from the source keeps its own height even if this is off",
    )
    root_smoothing: float = setting(
        0.3,
        "Smoothing",
        "When the root follows the body, sway that takes less than this many seconds "
        "stays on the hips",
        0,
        5,
    )


@dataclass(frozen=True)
class ChainSettings(Checked):
    """Each chain.

    Set these in the sidebar or in a bone map. Some chains start with other defaults: a leg's `ik`
    is 1, and the hips' `translation` is `SCALED`. `lod` is 0 for the fingers, 2 for the spine and
    legs, and 7 for the hips.
    """

    rotation: str = setting(
        "INTERPOLATED",
        "Rotation",
        "How the source's rotations reach the character's bones",
        choices={
            "INTERPOLATED": (
                "Interpolated",
                "Spread the source's bend along the chain. Arms and legs are matched joint by "
                "joint",
            ),
            "ONE_TO_ONE": (
                "One to One",
                "Copy the first bone to the first, the second to the second, and so on",
            ),
            "NONE": ("None", "Copy no rotation, so that the bones only follow their parent"),
        },
    )
    translation: str = setting(
        "NONE",
        "Translation",
        "What happens when source bones move away from their parents",
        choices={
            "NONE": ("None", "Keep the character's own proportions"),
            "SCALED": ("Scaled", "Copy the movement, scaled to the character"),
            "ABSOLUTE": ("Absolute", "Copy the movement in world units"),
            "STRETCH": ("Stretch", "Lengthen the chain in the same ratio as the source's"),
        },
    )
    weight: float = setting(
        1.0, "Weight", "Blend from the rest pose to the source's motion", 0, 1, "FACTOR"
    )
    ik: float = setting(
        0.0,
        "IK Goal",
        "On a leg, how firmly the foot is planted. On an arm, how closely the hand goes to where "
        "the source's hand is, scaled to the body",
        0,
        1,
        "FACTOR",
    )
    lod: int = last_lod(1)
