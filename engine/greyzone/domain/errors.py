"""Errors whose text is written for the user."""

REMOVED = "That patient has been removed from the workspace."


class Refusal(Exception):
    """Something cannot be done. The message names the item, the cause and the way out."""

    @staticmethod
    def of_file_error(error: OSError) -> "Refusal":
        return Refusal(f"Cannot use {error.filename or 'a file'}: {error.strerror or error}.")


class CannotAssess(Refusal):
    """The scan is of the wrong kind for the task. This is neither "unsure" nor "negative"."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"Cannot assess: {self.reason}"


class NothingFound(Refusal):
    """There is no lesion where the reader pointed. The reader may insist."""


class SourceUnavailable(Refusal):
    """The files of an imported series have moved or changed."""


class NoCall(Refusal):
    """A finding can be measured, but the model must not call it."""
