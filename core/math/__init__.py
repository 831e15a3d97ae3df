"""Vectors, rotations and filters along time, over any leading shape."""
