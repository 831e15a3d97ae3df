"""The pose drivers' verbs."""
