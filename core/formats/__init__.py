"""File formats, from text or bytes to arrays and back."""
