"""Pose drivers on a rig, as Blender's own drivers and constraints."""
