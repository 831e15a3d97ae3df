"""Put a batch's files in place, and keep whatever was there unless the batch wrote it itself."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ...bridge.system import disk
from ...core.errors import PosewrightError
from .ledger import Aliases, Ledger, Written, state_of
from .plan import Layout

_WRITTEN_TOGETHER = 2e9  # nanoseconds between a report's two files; FAT's clock is that coarse


class Keeper:
    """Knows which files are the batch's own: those that are as it wrote them, from the same inputs.

    `stand_ins` names the inputs that are temporary copies, by what they are copies of.
    """

    def __init__(
        self,
        layout: Layout,
        ledger: Ledger,
        armature: str | None,
        stand_ins: Mapping[Path, Aliases],
    ) -> None:
        self._layout, self._ledger = layout, ledger
        self._armature, self._stand_ins = armature, stand_ins
        self.warnings: list[str] = []
        if not ledger.written:
            with suppress(OSError, KeyError, TypeError, ValueError):  # then they get backups
                self._adopt_unlisted()

    def rig(self, file: Path) -> Aliases:
        """Return the names by which a character is known again."""
        return self._aliases(file, self._armature)

    def clip(self, file: Path, action: str | None) -> Aliases:
        """Return the names by which a clip is known again."""
        return self._aliases(file, action)

    def clear(self, path: Path, rigs: Sequence[Aliases], clips: Sequence[Aliases]) -> list[str]:
        """Move the file at `path` to a backup, unless these inputs made it. Return any warning."""
        if path.is_dir():
            raise PosewrightError(f"Cannot write '{path}': it is a folder. Move it away.")
        if not os.path.lexists(path) or not (reason := self._why_keep(path, rigs, clips)):
            return []
        backup = disk.move_to_backup(path)
        self.warnings.append(f"'{path}' {reason}, so it is kept as '{backup.name}'.")
        return self.warnings[-1:]

    def place(
        self, draft: Path, digest: str | None, path: Path, rigs: list[Aliases], clips: list[Aliases]
    ) -> list[str]:
        """Rename a finished `draft` to `path`, and return a warning if that made a backup."""
        warnings = [] if _is_copy(path, draft, digest) else self.clear(path, rigs, clips)
        disk.rename(draft, path)
        self._ledger.add(Written(self._relative(path), state_of(path), digest or "", rigs, clips))
        return warnings

    def write_text(self, path: Path, text: str, rigs: list[Aliases]) -> None:
        draft = disk.draft_beside(path, self._layout.tag)
        try:
            with disk.replacing(draft, ".part") as temporary:
                temporary.write_text(text, encoding="utf-8", errors="replace")
            self.place(draft, disk.digest(draft), path, rigs, [])
        except PosewrightError as error:
            disk.discard(draft)
            raise PosewrightError(str(error).replace(draft.name, path.name)) from None

    def _why_keep(self, path: Path, rigs: Sequence[Aliases], clips: Sequence[Aliases]) -> str:
        if (known := self._ledger.written.get(self._relative(path))) is None:
            return "was not written by this batch"
        if state_of(path) != known.state and disk.digest(path) != known.digest:
            return "has been changed since the batch wrote it"
        if not _all_among(known.rigs, rigs):
            return "was made for another character"
        return "" if _all_among(known.clips, clips) else "has a clip that the new file lacks"

    def _aliases(self, file: Path, part: str | None) -> Aliases:
        # By the relative path, a project that has been moved as a whole is still the same.
        names = self._stand_ins.get(file) or [str(file), self._relative(file)]
        return [f"{name}|{part or ''}" for name in names]

    def _relative(self, path: Path) -> str:
        try:
            return Path(os.path.relpath(path, self._layout.work.parent)).as_posix()
        except ValueError:  # it is on another drive
            return str(path)

    def _adopt_unlisted(self) -> None:
        """List the files of a ledger from the first release. Only its report names their rigs."""
        data, page = map(self._layout.report, (".json", ".html"))
        rows = json.loads(data.read_bytes())["clips"]
        entries = self._ledger.entries.values()
        actions = {entry.clip: entry.action for entry in entries}
        states = {file: state for entry in entries for file, state in entry.files.items()}
        found: dict[str, Written] = {}
        for row in (row for row in rows if row["output"] in states):
            file, rig = row["output"], self.rig(Path(row["rig"]))
            blank = Written(self._relative(Path(file)), states[file], "", [rig], [])
            clip = self.clip(Path(row["clip"]), actions.get(row["clip"]))
            found.setdefault(file, blank).clips.append(clip)
        self._ledger.written |= {each.file: each for each in found.values()}
        if abs(data.stat().st_mtime_ns - page.stat().st_mtime_ns) < _WRITTEN_TOGETHER:
            rigs = [self.rig(Path(rig)) for rig in {row["rig"] for row in rows}]
            for path in (data, page):
                name = self._relative(path)
                self._ledger.written[name] = Written(name, state_of(path), "", rigs, [])


def _all_among(old: Sequence[Aliases], new: Sequence[Aliases]) -> bool:
    names = {name for aliases in new for name in aliases}
    return not any(map(names.isdisjoint, old))


def _is_copy(path: Path, draft: Path, digest: str | None) -> bool:
    """Tell whether the file has the draft's very bytes, so that nothing would be lost."""
    old, new = state_of(path), state_of(draft)
    return bool(digest and old and new and old[0] == new[0] and disk.digest(path) == digest)
