"""Blender data to and from core arrays. Every difference between Blender versions is in here."""
