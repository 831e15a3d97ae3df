"""Add and manage layers."""

CLASSES: tuple[type, ...] = ()
