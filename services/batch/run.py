"""A batch under way: hand out its tasks, and record what comes back."""

import json
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from ... import __version__
from ...bridge.io import file_import
from ...bridge.system import disk
from ...bridge.system.fingerprint import Fingerprint
from ...bridge.system.messages import Done, Fatal, Lost
from ...core.errors import PosewrightError, listing
from ..files import warnings_for
from .discovery import Source
from .keeper import Keeper
from .ledger import Aliases, Entry, Ledger, state_of
from .names import ACTION_BYTES, Names, printable
from .options import Options
from .page import page
from .payloads import ClipResult, ConvertTask, GatherTask, Setup, WorkerTask
from .plan import Layout, Task, plan, rig_names
from .pools import Pool
from .report import BatchClip, BatchReport, check_replaceable

TIMEOUT = 600.0  # seconds for a clip
_CLIPS_GATHERED_IN_TIMEOUT = 4
_NOT_IN_ROWS = ("named", "notes", "overrides")
# The rig, the order, its time limit, and what takes the reply.
_Due: TypeAlias = tuple[Path, WorkerTask, float, Callable[[Done | Lost], None]]


class Run:
    """A batch that is under way. Call `poll` until `over`, and `close` in any case.

    Polling need not block and does not touch Blender's session, so the sidebar can do it too.

    `find` is given the files that earlier runs wrote, which are not clips. `originals` are files
    that inputs were copied from, and which must not be overwritten either. `stand_ins` gives each
    such copy the names by which a later run knows it again.

    Workers leave their files as drafts. Only this process, which has the ledger, renames them.
    """

    def __init__(
        self,
        find: Callable[[set[Path]], Sequence[Source]],
        rigs: Sequence[Path],
        layout: Layout,
        options: Options,
        pool: Callable[[], Pool],
        timeout: float = TIMEOUT,
        force: bool = False,
        originals: Sequence[Path] = (),
        stand_ins: Mapping[Path, Aliases] | None = None,
    ) -> None:
        self.layout, self._rigs = layout, rig_names(rigs)
        self._timeout, self._force = timeout, force
        self._began, self._make_pool = time.monotonic(), pool
        self._id, self._options = uuid.uuid4().hex, options
        self._rows: dict[Task, list[BatchClip]] = {}
        self._gathered: dict[Path, list[BatchClip]] = {}
        self._news: list[BatchClip] = []
        self._waiting: dict[object, Callable[[Done | Lost], None]] = {}  # by the pool's tickets
        self._gathering = False
        self.notes: dict[str, None] = {}  # warnings about the characters, each once
        self._overridden: set[str] = set()
        self._pool: Pool | None = None

        for rig in rigs:
            file_import.check_readable(rig)
        options.check(layout.kind, layout.one_file)
        check_replaceable(layout.report(".json"))
        with ExitStack() as undo:
            if existed := layout.work.is_dir():  # or else bad input would leave a folder behind
                undo.enter_context(disk.locked(layout.work, patience=0.5))
            self._ledger = Ledger(layout.work / "ledger.jsonl")
            self._keeper = Keeper(layout, self._ledger, options.armature, stand_ins or {})
            written = {Path(f) for entry in self._ledger.entries.values() for f in entry.files}
            self.tasks = plan(find(written), rigs, layout, options, self._ledger, originals)
            self._undo = undo
            due = [task for task in self.tasks if not self._skipped(task)]
            if due:
                self._connect()
            if not existed:
                undo.enter_context(disk.locked(layout.work, patience=0.5))
            self._ledger.begin()
            self._sweep()
            orders = [(t.rig, _order(t), timeout, partial(self._converted, t)) for t in due]
            self._submit(orders)
            self._undo = undo.pop_all()

    @property
    def finished(self) -> int:
        """The number of tasks that have ended."""
        return len(self._rows)

    @property
    def over(self) -> bool:
        return self._gathering and not (self._waiting or self._news)

    def poll(self, wait: float = 0.0) -> list[BatchClip]:
        """Return the clips that have ended since the last call, waiting `wait` seconds for one."""
        while self._waiting and (ended := self._connect().next_reply(0 if self._news else wait)):
            (ticket, reply), wait = ended, 0.0
            if isinstance(reply, Fatal):
                raise PosewrightError(reply.message)
            self._waiting.pop(ticket)(reply)
        if not (self._waiting or self._gathering):
            self._gathering = True
            for rig in self._rigs if self.layout.one_file else ():
                self._gather(rig)
        news, self._news = self._news, []
        return news

    def complete(self, progress: Callable[[BatchClip, int, int], None] | None) -> BatchReport:
        """Wait for every task and close, telling `progress` of each clip as it ends."""
        try:
            while not self.over:
                for clip in self.poll(wait=0.2):
                    if progress:
                        progress(clip, self.finished, len(self.tasks))
        finally:
            report = self.close()
        return report

    def close(self) -> BatchReport:
        """Stop the workers, and write the reports of what has ended."""
        with self._undo:
            if self._pool:
                self._pool.close()
            self._sweep()
            clips = [clip for rig in self._rigs for clip in self._final_rows(rig)]
            data, html = map(self.layout.report, (".json", ".html"))
            keeper, rigs = self._keeper, list(map(self._keeper.rig, self._rigs))
            for path in (data, html) if clips else ():
                keeper.clear(path, rigs, [])  # first, so that the reports can tell of it
            left, seconds = len(self.tasks) - self.finished, time.monotonic() - self._began
            unused = [each for each in self._options.overrides if each not in self._overridden]
            if unused and not left:
                self.notes[
                    f"No clip that was done has the name {listing(unused)} of an override."
                ] = None
            report = BatchReport(clips, left, seconds, data, html, [*self.notes, *keeper.warnings])
            if clips:
                keeper.write_text(data, json.dumps(report.as_dict(), indent=2) + "\n", rigs)
                keeper.write_text(html, page(report), rigs)
        return report

    def _connect(self) -> Pool:
        if self._pool is None:
            self._pool = self._make_pool()
            self._undo.callback(self._pool.close)
        return self._pool

    def _submit(self, orders: Sequence[_Due]) -> None:
        if not orders:
            return
        options, tag = self._options.as_dict(), self.layout.tag
        setup = partial(Setup, run=self._id, version=__version__, options=options, tag=tag)
        sent = [(setup(rig=str(rig)), task, limit) for rig, task, limit, _ in orders]
        for ticket, (*_, then) in zip(self._connect().submit(sent), orders, strict=True):
            self._waiting[ticket] = then

    def _skipped(self, task: Task) -> bool:
        """Tell whether an earlier run finished this task, and if so report its results again."""
        entry = None if self._force else self._ledger.finished(str(task.output), task.stamp)
        if entry:
            self._note(task, entry.results, "skipped")
        return entry is not None

    def _converted(self, task: Task, reply: Done | Lost) -> None:
        source = task.source
        entry = Entry(
            str(task.output), str(source.clip), source.action, task.name, task.stamp, {}, []
        )
        self._note(task, self._record(entry, reply, source.clip, [task]), "done")

    def _record(
        self, entry: Entry, reply: Done | Lost, file: Path, tasks: Sequence[Task]
    ) -> list[ClipResult]:
        """Put in place what was made from these tasks' clips, and add it to the ledger.

        Returns the results of the order for `file`.
        """
        if isinstance(reply, Lost):
            mend = "Check the file, or raise the timeout" if reply.timed_out else "Check the file"
            return [{"error": f"{file}: its worker {reply.how}. {mend}.", "worker": reply.worker}]
        origin: ClipResult = {"seconds": reply.seconds, "worker": reply.worker}
        results = [result | origin for result in reply.results]
        drafts = {r["output"]: (r.pop("draft"), r.pop("digest")) for r in results if "output" in r}
        backups = {}
        for output, (draft, digest) in drafts.items():
            if not Path(draft).exists():
                raise PosewrightError(
                    f"A worker wrote '{output}', which is not here. Use a shared folder."
                )
            try:
                backups[output] = self._place(Path(draft), digest, Path(output), tasks)
            except PosewrightError as error:
                failure = {"error": str(error), "output": None}
                results = [r | failure if r.get("output") == output else r for r in results]
        files = {output: state_of(Path(output)) for output in backups}
        if files:
            whole = not any("error" in result for result in results)
            stamp = entry.stamp if whole else ""
            self._ledger.add(replace(entry, stamp=stamp, files=files, results=results))
        # The ledger is not told of backups, or each rerun would warn of them again.
        return [
            r | {"warnings": r.get("warnings", []) + backups.pop(r.get("output", ""), [])}
            for r in results
        ]

    def _place(self, draft: Path, digest: str, output: Path, tasks: Sequence[Task]) -> list[str]:
        if self.layout.work in output.parents:  # a take, which is no user's file
            disk.rename(draft, output)
            return []
        clips = [self._keeper.clip(task.source.clip, task.source.action) for task in tasks]
        return self._keeper.place(draft, digest, output, [self._keeper.rig(tasks[0].rig)], clips)

    def _note(self, task: Task, results: list[ClipResult], status: str) -> None:
        """Add a row to the report for each of a task's results."""
        rows = self._rows[task] = []
        for result in results:
            name = f"{task.name}/{result['action']}" if result.get("named") else task.name
            self.notes |= dict.fromkeys(result.get("notes", ()))
            self._overridden.update(result.get("overrides", ()))
            own = {key: value for key, value in result.items() if key not in _NOT_IN_ROWS}
            own["warnings"] = warnings_for(self.layout.kind, own.get("warnings", []))
            outcome = "failed" if "error" in result else status
            rows.append(BatchClip(name, str(task.source.clip), str(task.rig), outcome, **own))
        self._news += rows

    def _rows_of(self, rig: Path) -> list[BatchClip]:
        return [row for task in self.tasks if task.rig == rig for row in self._rows.get(task, ())]

    def titles(self, rig: Path) -> list[tuple[BatchClip, str]]:
        """List the clips that have a result, each with the name for its action among the others."""
        return [
            (
                row,
                str(row.action)
                if row.name != task.name or task.source.action
                else printable(task.name).replace("/", "_"),
            )
            for task in self.tasks
            if task.rig == rig
            for row in self._rows.get(task, ())
            if row.output
        ]

    def _gather(self, rig: Path) -> None:
        """Have a worker write all of a rig's takes as one file, unless that file is up to date."""
        names, titled = Names(most_bytes=ACTION_BYTES), self.titles(rig)
        if not titled:
            return
        output = self.layout.gathered(self._rigs[rig])
        parts = [str(row.output) for row, _ in titled]
        order: GatherTask = {
            "takes": parts,
            "names": [names.claim(t) for _, t in titled],
            "output": str(output),
        }
        stamp = str(Fingerprint(order, [state_of(Path(part)) for part in parts]))
        if entry := self._ledger.finished(str(output), stamp):
            self._note_gathered(rig, output, entry.results)
            return
        held = [t for t in self.tasks if t.rig == rig and any(r.output for r in self._rows[t])]
        blank = Entry(str(output), "", None, "", stamp, {}, [])

        def then(reply: Done | Lost) -> None:
            self._note_gathered(rig, output, self._record(blank, reply, output, held))

        limit = self._timeout * (1 + len(parts) / _CLIPS_GATHERED_IN_TIMEOUT)
        self._submit([(rig, order, limit, then)])

    def _note_gathered(self, rig: Path, output: Path, results: list[ClipResult]) -> None:
        if error := results[0].get("error"):
            failure = BatchClip(output.name, str(output), str(rig), "failed", error=error)
            self._gathered[rig] = [failure, *self._final_rows(rig)]
            self._news.append(failure)
            return
        self.notes |= dict.fromkeys(results[0].get("notes", ()))
        placed, rows = iter(results), self._rows_of(rig)
        self._gathered[rig] = [_placed(row, next(placed)) if row.output else row for row in rows]

    def _final_rows(self, rig: Path) -> list[BatchClip]:
        if not self.layout.one_file:
            return self._rows_of(rig)
        return self._gathered.get(rig) or [replace(r, output=None) for r in self._rows_of(rig)]

    def _sweep(self) -> None:
        """Remove what a killed worker was writing."""
        layout = self.layout  # beside one file, other batches may be writing theirs
        disk.remove_partial_files(layout.work.parent, layout.tag if layout.one_file else "")
        folders = {layout.work}
        folders |= {task.output.parent for task in self.tasks}
        if self._options.all_actions:
            folders |= {task.output.with_suffix("") for task in self.tasks}
        for folder in folders:
            disk.remove_partial_files(folder)


def _order(task: Task) -> ConvertTask:
    clip, output = str(task.source.clip), str(task.output)
    return {"clip": clip, "name": task.name, "action": task.source.action, "output": output}


def _placed(row: BatchClip, result: ClipResult) -> BatchClip:
    """Update a take's row to describe its action in the file that was gathered."""
    warnings = row.warnings + result.get("warnings", [])
    if abs(result["fps"] - (row.fps or 0.0)) > 1e-2:
        warnings = [*warnings, f"Resampled from {row.fps:.5g} fps, as a file has one rate."]
    changed = ("action", "output", "fps", "frame_start", "frame_end", "contacts")
    return replace(row, warnings=warnings, **{key: result[key] for key in changed})
