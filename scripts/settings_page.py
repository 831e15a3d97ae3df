"""Remake docs/settings.md from the declared settings.

uv run --no-sync python scripts/settings_page.py
"""

import inspect
import math
from pathlib import Path

from posewright.core.correctives.settings import GenerateSettings
from posewright.core.export.settings import ExportSettings
from posewright.core.follow.levels import FollowSettings
from posewright.core.matching.capsule import CapsuleSettings
from posewright.core.matching.settings import MatchSettings
from posewright.core.pose_driver.settings import DriverSettings, TargetSettings
from posewright.core.reduce.settings import ReduceSettings
from posewright.core.sequence.settings import ClipSettings
from posewright.core.settings import ChainSettings, PartSettings, Spec, specs
from posewright.core.stack.recipe import GROUPS

PAGE = Path(__file__).parent.parent / "docs" / "settings.md"
INTRODUCTION = """# Settings

Use this page to look up what a setting in the sidebar does, and what it is called in a script or
on the command line.

![The Warp panel, with the settings of five steps](images/warp-panel.png)

Each step in the sidebar has a table below. For example, **Angle** in this panel is listed under
[Orientation](#orientation).

1. Find the table for the panel or step.
2. Find the setting's label in the **Sidebar** column. A setting marked ◆ can be keyed.
3. In [Python](python.md), give the setting's **Name** as a keyword argument, such as
   `foot_lock=0.5`.
4. On the [command line](command-line.md), write that name as a flag with dashes, such as
   `--foot-lock 0.5`.

On the command line, put `--no-` before a switch's name to turn the switch off. Write a choice in
lower case with dashes, so that `IN_PLACE` becomes `in-place` and the axis `-Y` becomes `neg-y`.

Angles are in radians in Python, and in degrees everywhere else.
"""
FOOTNOTE = "This page is made by `scripts/settings_page.py`.\n"


def row(name: str, spec: Spec) -> str:
    meaning, default = f"{spec.description}.", spec.default
    if spec.choices:
        choices = (f"`{key}`{f': {text}' * bool(text)}" for key, (_, text) in spec.choices.items())
        between = ".<br>" if all(text for _, text in spec.choices.values()) else "; "
        meaning += "<br>" + between.join(choices) + "."
    elif not isinstance(default, bool) and spec.high < 1e6:
        scale, unit = (math.degrees(1), "°") if spec.unit == "ANGLE" else (1, "")
        meaning += f" From {spec.low * scale:g}{unit} to {spec.high * scale:g}{unit}."
        default = f"{default * scale:g}{unit}"
    elif isinstance(default, float):
        default = f"{default:.4g}"
    return f"| `{name}` | {spec.label}{' ◆' * spec.keyable} | {default} | {meaning} |"


def page() -> str:
    lines = [INTRODUCTION]
    others = (
        ChainSettings,
        PartSettings,
        ClipSettings,
        MatchSettings,
        CapsuleSettings,
        ReduceSettings,
        FollowSettings,
        ExportSettings,
    )
    for group in (*GROUPS.values(), *others, DriverSettings, TargetSettings, GenerateSettings):
        title, _, note = inspect.cleandoc(str(group.__doc__)).partition("\n\n")
        lines += [f"## {title.rstrip('.')}\n", *([f"{note.strip()}\n"] if note else [])]
        lines += ["| Name | Sidebar | Default | Meaning |", "|---|---|---|---|"]
        lines += [*(row(name, spec) for name, spec in specs(group).items()), ""]
    return "\n".join([*lines, FOOTNOTE])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
