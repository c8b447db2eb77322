"""The `pairs`, `train` and `eval` subcommands."""
