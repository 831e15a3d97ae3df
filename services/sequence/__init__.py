"""The work behind sequences."""
