"""What a motion does: its foot contacts, the ground under it, and its quality."""
