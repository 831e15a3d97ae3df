"""Live retargeting."""
