import json
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

from tovrin import _native

POLL_MILLISECONDS = 50  # Ctrl-C is seen between polls

Finish = Literal["stop", "calls", "length", "loop", "cancelled"]  # in the order of tovrin_finish, from 1


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Reasoning:
    text: str


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict[str, Any]
    # Mistral's templates demand nine letters and digits.
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:9], compare=False)

    def result(self, content: str) -> dict[str, Any]:
        """The message that answers this call."""
        return {"role": "tool", "tool_call_id": self.id, "content": content}


@dataclass(frozen=True)
class Reply:
    text: str
    reasoning: str
    calls: list[Call]
    finish: Finish
    prompt_tokens: int
    reused_tokens: int
    """Of the prompt's, from earlier replies."""
    reply_tokens: int
    prompt_seconds: float
    reply_seconds: float

    def __str__(self) -> str:
        return self.text

    @property
    def message(self) -> dict[str, Any]:
        """To append to the conversation."""
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in self.calls
        ]
        return {"role": "assistant", "content": self.text} | ({"tool_calls": calls} if calls else {})


class Stream(Iterator[str]):
    """A reply that is being written. Iterating gives its text. Dropping it cancels it, as do leaving a `with` block
    and Ctrl-C while it is read.
    """

    def __init__(self, handle: _native.Reply, after_each_poll: Callable[[], None]) -> None:
        self._handle: _native.Reply | None = handle
        self._after_each_poll = after_each_poll
        self._events: list[Text | Reasoning | Call] = []
        self._figures: dict[str, Any] = {"finish": "cancelled"} | dict.fromkeys(
            ["prompt_tokens", "reused_tokens", "reply_tokens", "prompt_seconds", "reply_seconds"], 0
        )

    def __next__(self) -> str:
        while (event := self._next_event()) is not None:
            if isinstance(event, Text):
                return event.text
        raise StopIteration

    def events(self) -> Iterator[Text | Reasoning | Call]:
        """Its reasoning and calls too, as they come."""
        return iter(self._next_event, None)

    def reply(self) -> Reply:
        """Waits for the end, and gives all of it, with what was read already."""
        for _ in self.events():
            pass
        return Reply(
            text="".join(event.text for event in self._events if isinstance(event, Text)),
            reasoning="".join(event.text for event in self._events if isinstance(event, Reasoning)),
            calls=[event for event in self._events if isinstance(event, Call)],
            **self._figures,
        )

    def cancel(self) -> None:
        """Ends the work within a step, from any thread. What was written until then can still be read."""
        if handle := self._handle:
            handle.cancel()

    def close(self) -> None:
        """Cancels it, and drops what has not been read. Its counts and seconds are then 0."""
        self.cancel()
        self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _next_event(self) -> Text | Reasoning | Call | None:
        try:
            while handle := self._handle:
                fields = json.loads(handle.next(POLL_MILLISECONDS))
                self._after_each_poll()
                match fields.pop("kind"):  # a tovrin_event_kind
                    case 1:
                        self._events.append(Text(fields["text"]))
                    case 2:
                        self._events.append(Reasoning(fields["text"]))
                    case 3:
                        self._events.append(Call(fields["tool"], json.loads(fields["text"])))
                    case 4:
                        self._figures = fields | {"finish": get_args(Finish)[fields["finish"] - 1]}
                        self._handle = None
                        break
                    case _:
                        continue
                return self._events[-1]
        except BaseException:
            self.cancel()
            raise
        return None
