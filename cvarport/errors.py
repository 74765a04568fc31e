"""The failures a user can meet, each with its exit status."""


class CvarportError(Exception):
    """A failure whose message names the cause."""

    exit_status = 1


class DataError(CvarportError, ValueError):
    """Bad input, a bad setting, or no data."""

    exit_status = 2


class InfeasibleError(CvarportError):
    """Limits that cannot be met together."""

    exit_status = 3


class NumericalError(CvarportError):
    """A model that could not be estimated."""
