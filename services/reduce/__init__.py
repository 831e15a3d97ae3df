"""Reduce Keys."""
