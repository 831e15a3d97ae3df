"""What a batch's requests and replies carry. Files are absolute paths."""

from typing import Any, TypeAlias, TypedDict


class Setup(TypedDict):
    """The rig that a worker is to load, and what it is to do to every clip."""

    run: str  # so that a worker which outlives one batch loads its rig again for the next
    version: str
    options: dict[str, Any]  # the fields of `Options`
    rig: str
    tag: str  # for the names of its drafts


class ConvertTask(TypedDict):
    """Put one clip on the rig, and write the result."""

    clip: str
    name: str  # of its result, by which an override may pick it
    action: str | None
    output: str


class GatherTask(TypedDict):
    """Write finished takes as the named actions of one file."""

    takes: list[str]
    names: list[str]
    output: str


WorkerTask: TypeAlias = ConvertTask | GatherTask
# Fields of a `BatchClip`, and "named" if it is one of several actions in its file. A worker
# leaves the file under the name "draft", with its "digest", for the batch to rename to "output".
# "notes" are warnings about the character, and "overrides" are the patterns that picked the clip.
ClipResult: TypeAlias = dict[str, Any]
