"""Parses a sample of live replies in a process of its own, for metrics that need a dependency parse."""
