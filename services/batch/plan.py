"""Decide a batch's tasks, and where each result goes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ... import __version__
from ...bridge.anim import takes
from ...bridge.io import gltf_import
from ...bridge.io.file_export import OUTPUTS, holds_several
from ...bridge.io.file_import import READABLE
from ...bridge.system.fingerprint import Fingerprint
from ...core.errors import PosewrightError
from .discovery import Source, absolute
from .ledger import Ledger, state_of
from .names import Names, file_name
from .options import Options


@dataclass(frozen=True)
class Layout:
    """Results go to a folder, each as a file that ends in `suffix`, or to one file."""

    output: Path
    suffix: str
    one_file: bool = False

    @classmethod
    def of(cls, output: Path, format: str | None, usual: str = ".glb") -> "Layout":
        """Check a user's `output` and `format`, and make the layout that they ask for."""
        output, suffix = absolute(output), f".{str(format or usual).lower().lstrip('.')}"
        if suffix not in OUTPUTS:
            kinds = ", ".join(kind[1:] for kind in OUTPUTS)
            raise PosewrightError(f"'format' is {format!r}; it must be one of {kinds}.")
        if output.is_dir() or output.suffix.lower() not in (*READABLE, *OUTPUTS):
            if output.is_file():
                raise PosewrightError(f"'{output}' is a file. Give a folder for the results.")
            return cls(output, suffix)
        if not holds_several(output.suffix):
            kinds = ", ".join(filter(holds_several, OUTPUTS))
            raise PosewrightError(
                f"Cannot write all clips to '{output}'. Give a folder, or {kinds}."
            )
        if format and suffix != output.suffix.lower():
            raise PosewrightError(f"'{output}' does not fit the format '{format}'. Leave one out.")
        return cls(output, takes.SUFFIX, one_file=True)

    @property
    def kind(self) -> str:
        """The suffix of what the user gets."""
        return self.output.suffix.lower() if self.one_file else self.suffix

    @property
    def work(self) -> Path:
        """The hidden folder of the ledger, and of the takes that one file is gathered from."""
        if self.one_file:
            return self.output.with_name(f".{self.output.name}.batch")
        return self.output / ".batch"

    @property
    def tag(self) -> str:
        """What marks this batch's unfinished files, in a folder that another batch may share."""
        return str(Fingerprint(self.work.name))[:8]

    def report(self, suffix: str) -> Path:
        if self.one_file:
            return self.output.with_name(f"{self.output.name}.report{suffix}")
        return self.output / f"batch-report{suffix}"

    def folder(self, rig: str) -> Path:
        """Return where the tasks of a rig write. `rig` is its name, or "" if there is only one."""
        return (self.work / "takes" if self.one_file else self.output) / rig

    def gathered(self, rig: str) -> Path:
        """Return the one file that takes all the clips of a rig."""
        return self.output.with_stem(f"{self.output.stem}-{rig}") if rig else self.output


@dataclass(frozen=True)
class Task:
    """One clip on one rig."""

    source: Source
    name: str
    rig: Path
    output: Path
    stamp: str


def clip_names(name: str, file: Path, action: str | None) -> list[str]:
    """List the names by which an override can pick a clip: its result's, file's and action's."""
    return [name, file.name, file.stem, *([action, f"{name}/{action}"] if action else [])]


def rig_names(rigs: Sequence[Path]) -> dict[Path, str]:
    """Give each rig a name for its results' folder or file, which is "" if there is only one."""
    names = Names()
    return {rig: names.claim(file_name(rig.stem)) if len(rigs) > 1 else "" for rig in rigs}


def plan(
    sources: Sequence[Source],
    rigs: Sequence[Path],
    layout: Layout,
    options: Options,
    ledger: Ledger,
    originals: Sequence[Path],
) -> list[Task]:
    """Make a task for each clip on each rig, rig by rig so that a worker loads each rig once."""
    ground = [Path(options.ground)] if options.ground else []
    others = [*ground, *([Path(options.original)] if options.original else [])]

    @cache
    def settled(*patterns: str) -> str:
        own = options.overridden(patterns)
        named = own.as_dict() | {"settings": None, "bone_map": None}  # the recipe holds those
        given = __version__, own.recipe(), own.export, named, patterns
        return str(Fingerprint(*given, *map(_input_state, others)))

    def state_for(source: Source, name: str) -> list[object]:
        picked = options.patterns_for(clip_names(name, source.clip, source.action))
        # Only the worker sees which actions a file has, so any override may be for one of them.
        unseen = [] if source.clip.suffix.lower() == ".bvh" else list(options.overrides)
        return [_input_state(source.clip), settled(*picked), *map(settled, unseen)]

    names = _names(sources, ledger)
    states = list(map(state_for, sources, names))
    tasks = []
    for rig, rig_name in rig_names(rigs).items():
        folder, rig_state = layout.folder(rig_name), _input_state(rig)
        for source, name, state in zip(sources, names, states, strict=True):
            stamp = str(Fingerprint(rig_state, state, source.action))
            tasks.append(Task(source, name, rig, folder / f"{name}{layout.suffix}", stamp))
    outputs = [task.output for task in tasks]
    if layout.one_file:
        outputs = list(map(layout.gathered, rig_names(rigs).values()))
    elif options.all_actions:
        outputs += [output.with_suffix("") for output in outputs]
    _check_apart(outputs, [*(each.clip for each in sources), *rigs, *others, *originals])
    return tasks


def _input_state(path: Path) -> list[object]:
    beside = gltf_import.data_files(path) if path.suffix.lower() == ".gltf" else []
    return [str(path), *map(state_of, (path, *beside))]


def _names(sources: Sequence[Source], ledger: Ledger) -> list[str]:
    """Name each clip's result. A clip keeps its earlier name, and takes none from another."""
    had = {
        (entry.clip, entry.action): entry.name for entry in ledger.entries.values() if entry.clip
    }
    owners = {name: who for who, name in had.items() if Path(who[0]).exists()}
    kept, free = {who: name for name, who in owners.items()}, Names(owners)
    return [kept.get((str(s.clip), s.action)) or free.claim(s.name) for s in sources]


def _check_apart(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Raise if an output is an input, or is a folder that holds one."""
    existing = {_identity(path): path for path in outputs if path.exists()}
    if not existing:
        return
    for folder in {file.parent for file in inputs}:
        if output := next(
            filter(None, (existing.get(_identity(p)) for p in (folder, *folder.parents))), None
        ):
            raise PosewrightError(f"'{output}' holds inputs. Write the results to another folder.")
    for file in inputs:
        if output := existing.get(_identity(file)):
            raise PosewrightError(f"Writing '{output}' would overwrite an input. Write elsewhere.")


def _identity(path: Path) -> object:
    """Return a value that is the same for any spelling of the path, and for any link to it."""
    status = path.stat() if path.exists() else None
    return (status.st_dev, status.st_ino) if status and status.st_ino else path.resolve()
