"""File formats, from text to arrays and back."""
