"""Pose a rig and measure its meshes, to generate corrective shapes."""
