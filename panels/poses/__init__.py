"""The pose library in the sidebar, the Asset Browser, the shelf and the Action Editor."""
