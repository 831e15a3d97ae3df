"""The requests that a worker process is sent, and the replies that come back.

They travel as plain data, because the two ends may have loaded this package under different names.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

Payload: TypeAlias = Mapping[str, Any]  # JSON data whose meaning is the caller's
MARK = b"posewright-reply "  # begins a reply, as Blender prints to the same pipe while it starts
SCRATCH = "POSEWRIGHT_WORKER_SCRATCH"  # the variable that names a worker's temporary folder


@dataclass(frozen=True)
class Request:
    """Either a `setup`, which holds for all the tasks that follow, or one `task`."""

    limit: float  # seconds
    setup: Payload | None = None
    task: Payload | None = None


@dataclass(frozen=True)
class Done:
    """The worker has answered. A setup has no results."""

    results: list[dict[str, Any]] = field(default_factory=list)
    seconds: float | None = None
    worker: str | None = None  # HOST:PID


@dataclass(frozen=True)
class Lost:
    """The task cost its worker. Other tasks can go on."""

    how: str  # completes "the worker ...", as in "crashed"
    timed_out: bool = False
    worker: str | None = None


@dataclass(frozen=True)
class Fatal:
    """No task can be done."""

    message: str


Reply: TypeAlias = Done | Lost | Fatal


def encode_reply(reply: Reply) -> dict[str, Any]:
    if isinstance(reply, Fatal):
        return {"fatal": reply.message}
    if isinstance(reply, Lost):
        return {"lost": reply.how, "timed_out": reply.timed_out, "worker": reply.worker}
    return {"results": reply.results, "seconds": reply.seconds, "worker": reply.worker}


def decode_reply(data: Payload) -> Reply:
    if "fatal" in data:
        return Fatal(data["fatal"])
    if "lost" in data:
        return Lost(data["lost"], data.get("timed_out", False), data["worker"])
    return Done(**data)
