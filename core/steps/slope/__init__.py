"""Slope: lift a motion from its level floor on to uneven ground."""
