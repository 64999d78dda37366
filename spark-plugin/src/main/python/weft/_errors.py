"""What the module raises, beside Python's own exceptions."""


class WeftError(Exception):
    """Weft could not do what was asked."""


class NotRunningError(WeftError):
    """This process has no Spark JVM beside it in which the plugin runs."""


class UnavailableError(WeftError):
    """The value was released, or the process that held it has ended."""


class HeapFullError(WeftError, MemoryError):
    """The heap has no room for the value."""


class TeamError(WeftError):
    """A member of the team is missing, has failed, or disagrees with the others."""
