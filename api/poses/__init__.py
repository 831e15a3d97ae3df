"""The pose library's verbs."""
