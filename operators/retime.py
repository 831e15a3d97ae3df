"""Buttons of the Time step."""

CLASSES: tuple[type, ...] = ()
