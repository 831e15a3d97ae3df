"""The Layers panel."""

CLASSES: tuple[type, ...] = ()
