"""Everything that decides the result of a motion stack."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..analysis.contacts import Contact
from ..analysis.terrain import Terrain
from ..controls.settings import ControlSettings
from ..errors import PosewrightError, suggestion
from ..retarget.chains import BoneMap
from ..settings import (
    DetailSettings,
    FootSettings,
    HandSettings,
    RetargetSettings,
    RootSettings,
    specs,
)
from ..steps.keyed import Keys
from ..steps.locomotion.settings import (
    OrientationSettings,
    SlopeSettings,
    StrideSettings,
    TravelSettings,
)
from ..steps.locomotion.trajectory import PathInput
from ..steps.pins import HandPin

GROUPS: dict[str, Any] = {
    "retarget": RetargetSettings,
    "hands": HandSettings,
    "travel": TravelSettings,
    "stride": StrideSettings,
    "orientation": OrientationSettings,
    "slope": SlopeSettings,
    "feet": FootSettings,
    "root": RootSettings,
    "control": ControlSettings,
    "detail": DetailSettings,
}
RETARGET_GROUPS = ("retarget", "hands", "feet", "root", "control", "detail")
WARP_GROUPS = tuple(GROUPS)[2:]
# The groups that can be added to a stack, in the order that they run, each with its switch.
STEPS = {
    "travel": "travel",
    "stride": "stride",
    "orientation": "orientation",
    "slope": "slope",
    "feet": "foot_ik",
}


@dataclass(frozen=True)
class Recipe:
    """With no contacts, spine or foot bones, they are found."""

    retarget: RetargetSettings = field(default_factory=RetargetSettings)
    travel: TravelSettings = field(default_factory=TravelSettings)
    stride: StrideSettings = field(default_factory=StrideSettings)
    orientation: OrientationSettings = field(default_factory=OrientationSettings)
    slope: SlopeSettings = field(default_factory=SlopeSettings)
    feet: FootSettings = field(default_factory=FootSettings)
    root: RootSettings = field(default_factory=RootSettings)
    hands: HandSettings = field(default_factory=HandSettings)
    detail: DetailSettings = field(default_factory=DetailSettings)
    control: ControlSettings = field(default_factory=ControlSettings)
    bone_map: BoneMap = field(default_factory=BoneMap)
    contacts: Sequence[Contact] | None = None
    spine: Sequence[str] = ()
    foot_bones: Sequence[str] = ()
    keys: Keys = field(default_factory=dict)
    fps: float | None = None  # to resample the source to

    def runs(self, step: str) -> bool:
        return bool(getattr(getattr(self, step), STEPS[step]))

    def at_lod(self) -> "Recipe":
        """With the steps switched off that its level of detail leaves out."""
        groups = {step: getattr(self, step) for step in STEPS}
        off: dict[str, Any] = {
            step: replace(group, **{STEPS[step]: False})
            for step, group in groups.items()
            if getattr(group, f"{STEPS[step]}_lod") < self.detail.lod
        }
        return replace(self, **off)


@dataclass(frozen=True)
class SceneInputs:
    """What the steps that run need of the scene."""

    path_input: PathInput | None = None
    look_at: PathInput | None = None
    terrain: Terrain | None = None
    hand_pins: Sequence[HandPin] = ()


def group_of(name: str, groups: Sequence[str] = tuple(GROUPS)) -> str:
    known = {each: group for group in groups for each in specs(GROUPS[group])}
    if name not in known and any(name in specs(group) for group in GROUPS.values()):
        verb = "warp" if group_of(name) in WARP_GROUPS else "retarget"
        raise PosewrightError(f"There is no setting '{name}' here. Give it to {verb}.")
    if name not in known:
        raise PosewrightError(f"There is no setting '{name}'.{suggestion(name, known)}")
    return known[name]


def with_settings(
    recipe: Recipe, settings: Mapping[str, Any], groups: Sequence[str] = tuple(GROUPS)
) -> Recipe:
    """Change settings by name. Giving one switches on whatever it needs to take effect."""
    changes: dict[str, dict[str, Any]] = {}
    for name in settings:
        group = group_of(name, groups)
        step = "" if name.endswith("_lod") else STEPS.get(group, "")
        switches = {step, f"use_{name}"} & specs(GROUPS[group]).keys()
        changes.setdefault(group, {}).update(dict.fromkeys(switches, True))
    if "reference_frame" in settings:
        changes["retarget"]["reference"] = "FRAME"
    for name, value in settings.items():
        changes[group_of(name)][name] = value
    changed = {group: replace(getattr(recipe, group), **new) for group, new in changes.items()}
    return replace(recipe, **changed)
