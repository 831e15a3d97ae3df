"""The pose library's operators."""
