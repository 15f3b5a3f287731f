"""The one exception that a user's mistake raises."""


class EdgeAscError(Exception):
    """Bad usage or input. The message is one line that names the cause and, if known, the fix."""
