"""Everything that decides the result of a motion stack."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..analysis.contacts import Contact
from ..cleanup.settings import CleanUpSettings
from ..controls.settings import ControlSettings
from ..errors import PosewrightError, suggestion
from ..retarget.chains import BoneMap
from ..retarget.options import RetargetOptions
from ..settings import (
    Checked,
    DetailSettings,
    FootSettings,
    HandSettings,
    RetargetSettings,
    RootSettings,
    Settings,
    find_group,
    specs,
)
from ..skin.touches import Touch
from ..steps.context import SettingKeys
from ..steps.time.settings import TimeSettings
from .table import STEPS

# Every group of settings, by the name that it is saved under.
GROUPS: dict[str, type[Checked]] = {
    "retarget": RetargetSettings,
    "hands": HandSettings,
    **{name: step.settings for name, step in STEPS.items()},
    "root": RootSettings,
    "control": ControlSettings,
    "detail": DetailSettings,
}
RETARGET_GROUPS = (
    "retarget",
    "hands",
    "cleanup",
    "time",
    "feet",
    "body",
    "root",
    "control",
    "detail",
)
WARP_GROUPS = (*STEPS, "root", "control", "detail")
OWN_TIMING = ("time", "travel")  # the steps for which the path of motion matching leaves no room
PATH_STEPS = {"stride", "orientation", "landing"}  # those that hold it to its path and marks
# The path decides these too.
SET_BY_PATH = ("start_at_character", "start_by", "turn", "use_stride_direction", "stride_direction")
MOVE_GROUPS = tuple(name for name in GROUPS if name not in OWN_TIMING)


@dataclass(frozen=True)
class Recipe:
    """The settings of a stack. With no contacts, spine or foot bones given, they are found."""

    retarget: RetargetSettings = field(default_factory=RetargetSettings)
    hands: HandSettings = field(default_factory=HandSettings)
    root: RootSettings = field(default_factory=RootSettings)
    control: ControlSettings = field(default_factory=ControlSettings)
    detail: DetailSettings = field(default_factory=DetailSettings)
    steps: Mapping[str, Checked] = field(  # the settings of every step, by its name
        default_factory=lambda: {name: step.settings() for name, step in STEPS.items()}
    )
    bone_map: BoneMap = field(default_factory=BoneMap)
    contacts: Sequence[Contact] | None = None
    spine: Sequence[str] = ()
    foot_bones: Sequence[str] = ()
    shape: Mapping[str, bool] | None = None  # meshes and groups, in or out; None keeps the stored
    touches: Sequence[Touch] | None = None
    keys: SettingKeys = field(default_factory=dict)
    fps: float | None = None  # to resample the source to

    @property
    def feet(self) -> FootSettings:
        """Foot IK's settings, which contact detection and the solver use even when it is off."""
        return self.settings(FootSettings)

    @property
    def clean_up(self) -> CleanUpSettings:
        """Clean Up's settings, or its defaults if it does not run, as they then change nothing."""
        runs = self.at_lod().runs("cleanup")
        return self.settings(CleanUpSettings) if runs else CleanUpSettings()

    @property
    def mirrors(self) -> bool:
        """Tell whether the run swaps the source's left and right."""
        return self.at_lod().runs("time") and self.settings(TimeSettings).mirror

    @property
    def retarget_options(self) -> RetargetOptions:
        """The part of the recipe that a retarget depends on."""
        return RetargetOptions(
            retarget=self.retarget,
            hands=self.hands,
            lod=self.detail.lod,
            bone_map=self.bone_map,
            contact_speed=self.feet.contact_speed,
            contact_height=self.feet.contact_height,
            fps=self.fps,
            kept_bones=self.spine if self.reads("spine") else (),
            watch_skin=self.at_lod().runs("body"),
            clean_up=self.clean_up,
        )

    def settings(self, kind: type[Settings]) -> Settings:
        """Return a step's settings, by their class."""
        return find_group(self.steps.values(), kind)

    def group(self, name: str) -> Checked:
        """Return one of GROUPS by its name."""
        group: Checked = self.steps[name] if name in STEPS else getattr(self, name)
        return group

    def with_groups(self, **groups: Any) -> "Recipe":
        """Replace whole groups of settings, by their names in GROUPS."""
        steps = {name: groups.pop(name, group) for name, group in self.steps.items()}
        return replace(self, steps=steps, **groups)

    def runs(self, step: str) -> bool:
        """Tell whether one of STEPS is switched on."""
        return bool(getattr(self.steps[step], STEPS[step].switch))

    def reads(self, scene_input: str) -> bool:
        """Tell whether a step that is switched on has this among its inputs."""
        return any(scene_input in step.inputs and self.runs(name) for name, step in STEPS.items())

    def without(self, *steps: str) -> "Recipe":
        """Switch these steps off, and keep their other settings."""
        return with_settings(self, {STEPS[name].switch: False for name in steps})

    def at_lod(self) -> "Recipe":
        """Switch off the steps that the level of detail leaves out."""
        last = {name: getattr(self.steps[name], step.lod) for name, step in STEPS.items()}
        return self.without(*(name for name, level in last.items() if level < self.detail.lod))


def group_of(name: str, groups: Sequence[str] = tuple(GROUPS)) -> str:
    """Return which of `groups` has the setting `name`."""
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
        changed = changes.setdefault(group, {})
        if group in STEPS and name != STEPS[group].lod:
            changed[STEPS[group].switch] = True
        if f"use_{name}" in specs(GROUPS[group]):
            changed[f"use_{name}"] = True
    if "reference_frame" in settings:
        changes["retarget"]["reference"] = "FRAME"
    for name, value in settings.items():
        changes[group_of(name)][name] = value
    return recipe.with_groups(
        **{group: replace(recipe.group(group), **new) for group, new in changes.items()}
    )
