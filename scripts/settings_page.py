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

The name in Python is a keyword argument. On the command line it is a flag with dashes, such as
`--foot-lock 0.5`; a switch is turned off with `--no-`, and a choice is written in lower case with
dashes, the axis `-Y` being `neg-y`. Angles are radians in Python and degrees elsewhere.
A setting marked ◆ can be keyed.

This page is made by `scripts/settings_page.py`.
"""


def row(name: str, spec: Spec) -> str:
    meaning, default = f"{spec.description}.", spec.default
    if spec.choices:
        choices = (f"`{key}`{f': {text}' * bool(text)}" for key, (_, text) in spec.choices.items())
        meaning += " " + "; ".join(choices) + "."
    elif not isinstance(default, bool) and spec.high < 1e6:
        scale, unit = (math.degrees(1), "°") if spec.unit == "ANGLE" else (1, "")
        meaning += f" From {spec.low * scale:g}{unit} to {spec.high * scale:g}{unit}."
        default = f"{default * scale:g}{unit}"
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
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
