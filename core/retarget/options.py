"""Everything that decides a retarget, before any step runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..cleanup.settings import CleanUpSettings
from ..settings import HandSettings, RetargetSettings
from .chains import BoneMap


@dataclass(frozen=True)
class RetargetOptions:
    retarget: RetargetSettings
    hands: HandSettings
    lod: int
    bone_map: BoneMap
    contact_speed: float  # as in FootSettings
    contact_height: float
    fps: float | None  # to resample the source to
    kept_bones: Sequence[str]  # bones that a step will move, though they may be in no chain
    watch_skin: bool = False  # find what the source's skin rests on and touches
    clean_up: CleanUpSettings = field(default_factory=CleanUpSettings)
