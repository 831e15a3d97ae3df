"""The scenes of the manual's result pictures, which scripts/pictures.py runs in Blender.

Each is a function that is named after its picture. It calls Posewright on characters that are made
in code, and puts what Blender then plays on a `Stage`.
"""
