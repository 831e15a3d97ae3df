"""The one table of steps. It drives the run, the saved flags, the menu and the command line."""

from collections.abc import Callable
from dataclasses import dataclass

from ..cleanup.settings import CleanUpSettings
from ..ik.motion import Motion
from ..settings import Checked, FootSettings, specs
from ..steps.body_contact.settings import BodyContactSettings
from ..steps.body_contact.step import keep_skin_right
from ..steps.context import StepContext
from ..steps.foot_ik import lock_feet
from ..steps.locomotion.settings import OrientationSettings, StrideSettings, TravelSettings
from ..steps.locomotion.warp import warp_locomotion
from ..steps.marks.landing import check_landings, land_on_marks
from ..steps.marks.settings import MarkSettings
from ..steps.marks.step import warp_to_marks
from ..steps.pins import check_pins, pin_hands
from ..steps.slope.follow_ground import follow_ground
from ..steps.slope.settings import SlopeSettings
from ..steps.time.retime import retime
from ..steps.time.settings import TimeSettings

ALWAYS = -1  # the number of a step that has no settings, and is on every stack


@dataclass(frozen=True)
class Step:
    """A row of the table. Rows that share a `run` are planned together, and it is called once."""

    name: str  # saved in files, as the name of its group of settings
    number: int  # saved in files, so it never changes; or ALWAYS
    run: Callable[[Motion, StepContext], Motion]
    settings: type[Checked] = Checked  # the first is its switch, and "<switch>_lod" its last level
    icon: str = "MODIFIER"
    inputs: tuple[str, ...] = ()  # the objects and bone lists that it reads
    implied_by: tuple[str, ...] = ()  # other inputs that add it when they are given
    brings: tuple[str, ...] = ()  # the steps that the menu adds along with it
    check: Callable[[Motion, StepContext], None] | None = None  # warns about the solved motion

    @property
    def switch(self) -> str:
        """The name of the setting that turns it on."""
        return next(iter(specs(self.settings)))

    @property
    def lod(self) -> str:
        """The name of the setting for the last level of detail at which it runs."""
        return f"{self.switch}_lod"

    @property
    def label(self) -> str:
        """Its name in the interface, which is that of its switch."""
        if self.number == ALWAYS:
            return self.name.title()
        return specs(self.settings)[self.switch].label

    @property
    def description(self) -> str:
        return specs(self.settings)[self.switch].description


def _done_with_source(motion: Motion, context: StepContext) -> Motion:
    """Stand for a step that has run already, on each clip before that was analysed."""
    return motion


# In the order in which they run and are shown.
TABLE = (
    Step("cleanup", 9, _done_with_source, CleanUpSettings, "BRUSH_DATA"),
    Step("time", 5, retime, TimeSettings, "TIME"),
    Step(
        "travel", 0, warp_locomotion, TravelSettings, "CON_FOLLOWPATH", ("path",), brings=("feet",)
    ),
    Step("stride", 1, warp_locomotion, StrideSettings, "MOD_LENGTH", implied_by=("path",)),
    Step(
        "orientation",
        2,
        warp_locomotion,
        OrientationSettings,
        "CON_ROTLIKE",
        inputs=("look_at", "spine"),
        implied_by=("path",),
    ),
    Step("landing", 7, warp_to_marks, MarkSettings, "EMPTY_ARROWS", ("marks",), brings=("feet",)),
    Step("feet", 4, lock_feet, FootSettings, "CON_KINEMATIC", implied_by=("ground", "marks")),
    Step("slope", 3, follow_ground, SlopeSettings, "RNDCURVE", ("ground",), brings=("feet",)),
    Step("body", 6, keep_skin_right, BodyContactSettings, "MOD_PHYSICS", ("shape",)),
    Step("marks", ALWAYS, land_on_marks, check=check_landings),  # the goals of "landing"
    Step("pins", ALWAYS, pin_hands, check=check_pins),
)
# Those that a user adds and removes, by name.
STEPS = {step.name: step for step in TABLE if step.number != ALWAYS}
NEW_STEPS = ("feet", "body")  # those that a new retarget has


def implied_switches(**inputs: object) -> dict[str, bool]:
    """Return the settings that turn on each step that these inputs call for.

    An input that is None or an empty list was not given.
    """
    given = {name for name, value in inputs.items() if value is not None and value not in ((), [])}
    return {s.switch: True for s in STEPS.values() if given & {*s.inputs, *s.implied_by}}
