"""The Time step."""
