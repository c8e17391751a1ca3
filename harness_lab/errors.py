"""Errors for users. Each message states the cause and the remedy."""


class LabError(Exception):
    """Base class of errors that the command line and notebooks show without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class InvalidInputError(LabError, ValueError):
    """A file, setting or argument is invalid, and the user can correct it."""


class Unavailable(LabError):
    """A dependency of the experiment is missing or broken. It is never scored against the model."""


class SandboxUnavailableError(Unavailable):
    """This machine cannot run the sandbox that the operation requires."""


class PromptTooLong(LabError):
    """The prompt exceeds the model's context window. It was not truncated."""
