"""The commands that need only the text core."""
