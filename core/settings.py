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
    description = "The last level of detail that includes this. Level 0 has the most detail"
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

    Giving `floor`, `source_floor` or `reference_frame` switches it on.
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
        True, "Skip Leading T-Pose", "Leave out the T-pose with which many captures start"
    )
    scale: float = setting(
        0.0,
        "Travel Scale",
        "How far the character travels for each unit that the source does. "
        "At 0, this is worked out from the lengths of their legs",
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
        "The way the source faces as it starts, once upright; this decides left and right",
        choices=_FACINGS,
    )
    target_facing: str = setting(
        "AUTO",
        "Character Faces",
        "The way the character faces at rest; this decides left and right",
        choices=_FACINGS,
    )
    use_source_floor: bool = setting(
        False,
        "Set Source Floor",
        "Type the height of the source's floor. If off, it is found from the planted feet",
    )
    source_floor: float = setting(
        0.0, "Source Floor", "Height of the floor under the source", -1e6, 1e6, "DISTANCE"
    )
    use_floor: bool = setting(
        False,
        "Set Floor",
        "Type the height of the character's floor. If off, it is where the character stands",
    )
    floor: float = setting(
        0.0, "Floor", "Height of the floor under the character", -1e6, 1e6, "DISTANCE"
    )
    start_at_character: bool = setting(
        False,
        "Start at Character",
        "Begin where the character stands, facing as it does. "
        "If off, it moves in the same world directions as the source",
    )
    start_by: str = setting(
        "AUTO",
        "Line Up",
        "With Start at Character, what of the source is put where the character stands",
        choices={
            "AUTO": ("Automatic", "The rig for a game's clips, and the body for capture"),
            "RIG": ("Rig", "Its root or its origin, so that all its clips share one placement"),
            "BODY": ("Body", "Its hips, as they are when this clip starts"),
        },
    )
    turn: float = setting(
        0.0, "Turn", "Turn the whole motion to the left", -math.tau, math.tau, "ANGLE"
    )
    bone_scale: str = setting(
        "AUTO",
        "Bone Scale",
        "Which bones take the scale that is animated on the source's",
        choices={
            "AUTO": ("Automatic", "All but those that would move a foot or a pinned hand"),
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
        0, "Delay", "Frames of the character's action that play before the part starts", 0, 100_000
    )
    part_ease: int = setting(
        8, "Ease", "Frames over which a part that starts late or ends early comes and goes", 0, 1000
    )


@dataclass(frozen=True)
class FootSettings(Checked):
    """Foot IK."""

    foot_ik: bool = setting(True, "Foot IK", "Keep planted feet still and on the ground")
    foot_lock: float = influence("How firmly planted feet are held")
    foot_ik_lod: int = last_lod(2)
    contact_speed: float = setting(
        0.3, "Max Speed", "A low foot slower than this is planted, in leg lengths a second", 0.01, 5
    )
    contact_height: float = setting(
        0.1, "Max Height", "A slow foot lower than this is planted, in leg lengths", 0.005, 1
    )
    release: float = setting(
        0.3,
        "Let Go At",
        "A planted foot is let go if holding it would pull it further than this, in leg lengths. "
        "Very short legs under wide hips are allowed more",
        0.01,
        1,
    )
    soft_reach: float = setting(
        0.01,
        "Soft Reach",
        "Slow the knee over this last part of the leg's reach, so that it does not snap straight",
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
        "With Slope, the furthest a sole tilts to lie on the ground",
        0,
        math.radians(80),
        "ANGLE",
    )
    foothold: float = setting(
        0.25,
        "Foothold",
        "With Slope, the furthest a footprint moves to miss the edge of a step, in leg lengths",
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
        0.85, "Range", "Hands count as near within this many arm lengths", 0.05, 4
    )
    hands_on_floor: float = setting(
        1.0, "On Floor", "Keep hands that touch the floor on it, and none below it", 0, 1, "FACTOR"
    )
    hand_turn: float = setting(
        math.radians(5),
        "Max Turn",
        "How far Together and On Floor may turn the upper arms and forearms, on average",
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
        "0 is everything, 1 has no fingers, 2 only spine and legs, and 3 no solving",
        0,
        LAST_LOD,
    )


@dataclass(frozen=True)
class RootSettings(Checked):
    """Root motion."""

    root_motion: str = setting(
        "KEEP",
        "Travel",
        "What carries the character's travel",
        choices={
            "KEEP": ("Keep", "Keep it on the hips, or where the rig's own action has it"),
            "ROOT": ("On Root Bone", "Move it to the root bone, or the object if there is none"),
            "OBJECT": ("On Object", "Move it to the armature object"),
            "IN_PLACE": ("In Place", "Remove the travel, keeping sway and bounce"),
        },
    )
    root_source: str = setting(
        "AUTO",
        "From",
        "Where the travel is taken from",
        choices={
            "AUTO": ("Automatic", "The source's root, unless it has none or the body leaves it"),
            "ROOT": ("Source's Root", "Copy the source's root, even if the body walks off it"),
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

    These are set in the sidebar or in a bone map, where legs have `ik` 1 and hips `SCALED`, and
    `lod` is 0 for fingers, 2 for the spine and legs, and 7 for the hips.
    """

    rotation: str = setting(
        "INTERPOLATED",
        "Rotation",
        "How the source's rotations reach the character's bones",
        choices={
            "INTERPOLATED": ("Interpolated", "Spread along the chain; limbs go joint by joint"),
            "ONE_TO_ONE": ("One to One", "First bone to first, second to second, and so on"),
            "NONE": ("None", "Follow the parent"),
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
        "Legs: plant this foot. Arms: put the hand where the source's is, scaled to the body",
        0,
        1,
        "FACTOR",
    )
    lod: int = last_lod(1)
