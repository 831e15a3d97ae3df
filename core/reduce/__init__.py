"""Fit sparse Bezier keys to a key on every frame."""
