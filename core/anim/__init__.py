"""Skeletons, clips, and the channels that Blender keys."""
