"""The gateway, its engines and the adapter store."""
