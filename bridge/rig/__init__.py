"""Armatures, with their skins, constraints and selection."""
