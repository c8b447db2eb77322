"""Judges a new adapter version by its replies: at the gate before callers get it, and as a canary afterwards."""
