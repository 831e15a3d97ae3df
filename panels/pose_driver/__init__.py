"""Pose drivers in the sidebar and in the viewport."""
