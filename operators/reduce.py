"""The Reduce Keys button."""

CLASSES: tuple[type, ...] = ()
