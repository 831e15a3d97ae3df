"""Stride, Orientation, Slope and Travel."""
