"""Find which bones make the body."""
