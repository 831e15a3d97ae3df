"""What Reduce Keys did."""

from dataclasses import dataclass

from bpy.types import Action


@dataclass(frozen=True)
class ReduceReport:
    """The reduced `action` and the `original`, which is kept, with figures measured on both.

    `keys_before` and `keys_after` count the keys of all curves, and `moving_keys_before` and
    `moving_keys_after` those of the curves whose value changes. `error` is the furthest that a
    hand, a foot or the head is from where it was, in % of the leg. `planted_error` is the same for
    planted feet, or None if no foot is planted.
    """

    action: Action
    original: Action
    keys_before: int
    keys_after: int
    moving_keys_before: int
    moving_keys_after: int
    error: float
    planted_error: float | None
    warnings: list[str]

    @property
    def removed(self) -> float:
        """The share of the keys that was removed, from 0 to 1."""
        return 1 - self.keys_after / self.keys_before

    def summary(self) -> str:
        """Say in one line how many keys are left, and how far the motion has changed."""
        return (
            f"{self.keys_before:,} keys reduced to {self.keys_after:,} ({self.removed:.0%} fewer), "
            f"within {self.error:.2f}% of a leg"
        )

    def as_dict(self) -> dict[str, object]:
        """Return the report as plain data, with the actions by name."""
        names = {"action": self.action.name, "original": self.original.name}
        return vars(self) | names | {"removed": self.removed}
