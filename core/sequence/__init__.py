"""Join motions end to end."""
