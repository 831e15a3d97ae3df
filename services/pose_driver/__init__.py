"""Pose drivers on a rig."""
