"""The pose drivers' operators."""
