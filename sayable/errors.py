"""The one error that commands show without a traceback."""


class SayableError(Exception):
    """Something the user can put right. The message names the cause and the remedy."""
