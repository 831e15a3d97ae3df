"""What a batch tells: a row for each clip on each rig, kept as JSON."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...bridge.system import disk
from ...core.errors import PosewrightError

FORMAT, VERSION = "posewright-batch-report", 1
STATUSES = ("done", "skipped", "failed")


@dataclass(frozen=True)
class BatchClip:
    """The outcome of one clip on one rig.

    The figures are those of a `Report`. A clip that failed has an `error` in their place.
    """

    name: str
    clip: str
    rig: str
    status: str  # one of STATUSES
    output: str | None = None
    action: str | None = None
    error: str | None = None
    warnings: list[str] = field(default_factory=list)
    frame_start: int | None = None
    frame_end: int | None = None
    fps: float | None = None
    slide: float | None = None
    ground_error: float | None = None
    limb_error: float | None = None
    seconds: float | None = None
    worker: str | None = None  # HOST:PID
    picture: str = field(default="", repr=False)  # see picture.py
    body_depth: float | None = None
    floor_depth: float | None = None
    loop: bool | None = None
    contacts: list[dict[str, Any]] = field(default_factory=list)  # each a Contact's fields


@dataclass(frozen=True)
class BatchReport:
    """The outcome of a batch, with the paths of its `json` and `html` reports.

    `warnings` are those of the batch as a whole: about a character, an override that picked no
    clip, or a file that was in the way and the backup that it was kept as.
    """

    clips: list[BatchClip]
    unfinished: int  # clips that a batch which was stopped did not get to
    seconds: float
    json: Path
    html: Path
    warnings: list[str] = field(default_factory=list)

    def count(self, status: str) -> int:
        """Count the clips that are "done", "skipped" or "failed"."""
        return sum(clip.status == status for clip in self.clips)

    @property
    def failed(self) -> list[BatchClip]:
        return [clip for clip in self.clips if clip.status == "failed"]

    def summary(self) -> str:
        """Return the counts in words, such as "10 done, 2 failed"."""
        counts = {status: self.count(status) for status in STATUSES}
        counts["unfinished"] = self.unfinished
        return ", ".join(f"{n} {what}" for what, n in counts.items() if n or what == "done")

    def as_dict(self) -> dict[str, Any]:
        """Return the report as plain data, as it is in the JSON file."""
        return {
            "format": FORMAT,
            "version": VERSION,
            **{status: self.count(status) for status in STATUSES},
            "unfinished": self.unfinished,
            "seconds": round(self.seconds, 2),
            "warnings": self.warnings,
            "clips": [{k: v for k, v in vars(c).items() if k != "picture"} for c in self.clips],
        }


def check_replaceable(path: Path) -> None:
    """Raise if a file is at `path` that is not a report of this release or an older one."""
    if path.is_file():
        with disk.reading(path):
            disk.wait_until_readable(path)
    try:
        old = json.loads(path.read_bytes())
    except FileNotFoundError:
        return
    except (ValueError, OSError, RecursionError):
        old = None
    if not (
        isinstance(old, dict) and old.get("format") == FORMAT and type(old.get("version")) is int
    ):
        raise PosewrightError(f"'{path}' is in the way of the report. Move it, or write elsewhere.")
    if old["version"] > VERSION:
        raise PosewrightError(
            f"'{path}' is version {old['version']} and this release writes {VERSION}. "
            "Update Posewright, or write elsewhere."
        )
