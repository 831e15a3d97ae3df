"""Build and edit a sequence of clips."""

CLASSES: tuple[type, ...] = ()
