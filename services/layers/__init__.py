"""The animator's layers over a result."""
