class Error(Exception):
    """Bad input, or a refusal by the system. The message names the cause."""


class PromptTooLong(Error):
    """The prompt does not fit the model's context."""


class Busy(Error):
    """Too many replies are waiting."""


def from_status(status: int, message: bytes) -> Exception:
    """The exception for a tovrin_status."""
    return {3: PromptTooLong, 4: Busy, 5: MemoryError}.get(status, Error)(message.decode(errors="replace"))
