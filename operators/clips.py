"""The Load Clip button."""

CLASSES: tuple[type, ...] = ()
