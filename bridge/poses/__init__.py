"""Poses to and from rigs, actions and libraries."""
