"""Results as text for a terminal."""

import textwrap
from collections.abc import Iterable
from typing import Any

_PACE = (
    "{speed:.3g} units a second, from {authored_speed:.3g}: "
    "play rate {play_rate:.2f}, step length {step_length:.2f}"
)
_LOOP = "frames {loop_start} to {loop_end} of the source"


def _table(rows: Iterable[tuple[str, str]]) -> list[str]:
    return [
        textwrap.fill(value, 100, initial_indent=f"  {label:<18}", subsequent_indent=" " * 20)
        for label, value in rows
        if value
    ]


def inspection(data: dict[str, Any]) -> str:
    frames = data["frames"]
    facts = {
        "rest pose": data["rest_pose"],
        "up, facing": f"{data['up']}, {data['facing']}",
        "leg length": f"{data['leg_length']:.4g} (nearest to {data['units']})",
        "frames": f"{frames[0]} to {frames[1]} at {data['fps']:.5g} fps" if frames else "no motion",
        "armatures": ", ".join(data["armatures"]) * (len(data["armatures"]) > 1),
        "actions": ", ".join(data["actions"]),
    }
    sections = {
        f"{data['file']}: '{data['armature']}', {data['bones']} bones": _table(facts.items()),
        "Roles": _table(data["roles"].items()),
        "Chains": _table((part, " > ".join(bones)) for part, bones in data["chains"].items()),
        "Other bones": _table((k, ", ".join(bones)) for k, bones in data["other_bones"].items()),
        "Unsure": [f"  {doubt}" for doubt in data["doubts"]],
    }
    return "\n\n".join("\n".join([title, *lines]) for title, lines in sections.items() if lines)


def report(data: dict[str, Any]) -> str:
    def share(name: str, unit: str) -> str:
        return (
            "no foot is planted for a whole frame"
            if data[name] is None
            else f"{data[name]:.2f}% of a leg{unit}"
        )

    rows = {
        "action": data["action"],
        "frames": f"{data['frame_start']} to {data['frame_end']} at {data['fps']:.5g} fps",
        "loop": "" if data["loop_start"] is None else _LOOP.format(**data),
        "foot slide": share("slide", " a second"),
        "ground error": share("ground_error", ""),
        "limb error": f"{data['limb_error']:.1f} degrees",
        "in the body": "" if data["body_depth"] is None else share("body_depth", " at most"),
        "in the floor": "" if data["floor_depth"] is None else share("floor_depth", " at most"),
        "speed": "" if data["speed"] is None else _PACE.format(**data),
        "off the path": "" if data["path_error"] is None else share("path_error", " on average"),
        "contacts": str(len(data["contacts"])),
        "touches": str(len(data["touches"]) or ""),
        "not in the shape": _some(data["left_out"]),
        "unmapped in clip": _some(data["unmapped_source"]),
        "unmapped in rig": _some(data["unmapped_target"]),
    }
    landings = [("mark", _landing(each)) for each in data["landings"]]
    return "\n".join([f"Wrote {data['output']}", *_table([*rows.items(), *landings])])


def _landing(landing: dict[str, Any]) -> str:
    angle = "" if landing["angle"] is None else f" and {landing['angle']:.1f} degrees"
    return "'{mark}' on frame {frame}, off by {distance:.2f}% of a leg".format(**landing) + angle


def _some(bones: list[str], most: int = 8) -> str:
    return ", ".join(bones[:most]) + f" and {len(bones) - most} more" * (len(bones) > most)
