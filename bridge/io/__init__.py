"""Import and export of clips and characters."""
