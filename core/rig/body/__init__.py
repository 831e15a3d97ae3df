"""Which bones make the body."""
