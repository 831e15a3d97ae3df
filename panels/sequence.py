"""The Sequence panel."""

CLASSES: tuple[type, ...] = ()
