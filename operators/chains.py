"""Edit chains and offsets from the viewport."""

CLASSES: tuple[type, ...] = ()
