"""Retarget many clips in worker processes."""
