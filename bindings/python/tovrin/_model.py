import json
import logging
import operator
import os
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal, Self, SupportsIndex, Unpack

from tovrin import _native
from tovrin._errors import Error
from tovrin._progress import ProgressLine
from tovrin._replies import Reply, Stream
from tovrin._requests import Message, Settings, chat_request, completion_request, to_json

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

logger = logging.getLogger("tovrin")
SPECULATION = ("auto", "ngram", "off")  # in the order of tovrin_speculation

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.count_fork)


class Model:
    """A loaded model. Any number of threads may use it at once."""

    def __init__(
        self,
        name: str | os.PathLike[str],
        *,
        device: str = "auto",
        threads: int | None = None,
        context: int | None = None,
        replies: int = 1,
        memory_bytes: int | None = None,
        quantize: str | None = None,
        chat_template: str | None = None,
        draft_model: str | os.PathLike[str] | None = None,
        mmproj: str | os.PathLike[str] | None = None,
        speculate: Literal["auto", "ngram", "off"] = "auto",
        progress: Callable[[str, int, int], object] | None = None,
    ) -> None:
        """Opens a file, a folder, "org/repo[:QUANT]" or a short name, and downloads it if need be.

        `replies` is how many run at a time. `progress(what, done, total)` replaces the line on the terminal, and may
        raise to cancel. Notes, such as of a repair or of a move to the CPU, go to the logger "tovrin".
        """
        if speculate not in SPECULATION:
            raise ValueError(f"speculate must be one of {', '.join(SPECULATION)}")
        options = {
            "device": device,
            "threads": threads,
            "context": context,
            "replies": replies,
            "memory_bytes": memory_bytes,
            "quantize": quantize,
            "chat_template": chat_template,
            "draft_model": None if draft_model is None else os.path.expanduser(draft_model),
            "mmproj": None if mmproj is None else os.path.expanduser(mmproj),
            "speculation": SPECULATION.index(speculate),
        }
        line = ProgressLine()

        def report(what: bytes, done: int, total: int) -> None:
            (progress or line.show)(what.decode(errors="replace"), done, total)

        try:
            handle = _native.open_model(os.fsencode(os.path.expanduser(name)), to_json(options), report)
        finally:
            line.clear()
        self._handle: _native.Model | None = handle
        self._process = os.getpid()
        self._streams: set[weakref.ref[Stream]] = set()
        info = json.loads(handle.info())
        self.name: str = info["name"]
        self.architecture: str = info["architecture"]
        self.device: str = info["device"]
        """That it was loaded on, in words."""
        self.context: int = info["context"]
        self.vocabulary: int = info["vocabulary"]
        self._log_notes()

    def stream(self, prompt: str | Iterable[Message], **settings: Unpack[Settings]) -> Stream:
        """Starts the reply to a question, or to a whole conversation."""
        return self._start(chat_request(prompt, settings), is_chat=True)

    def chat(self, prompt: str | Iterable[Message], **settings: Unpack[Settings]) -> Reply:
        """The same, waiting for all of it."""
        return self.stream(prompt, **settings).reply()

    def stream_completion(self, prompt: str | Iterable[int], **settings: Unpack[Settings]) -> Stream:
        """Starts to continue a text or tokens, with no chat template."""
        return self._start(completion_request(prompt, settings), is_chat=False)

    def complete(self, prompt: str | Iterable[int], **settings: Unpack[Settings]) -> Reply:
        """The same, waiting for all of it."""
        return self.stream_completion(prompt, **settings).reply()

    def tokenize(self, text: str, *, bos: bool = True, special: bool = False) -> list[int]:
        """With `special`, text such as "<|im_end|>" becomes a control token."""
        return self._open().tokenize(str.encode(text), (0 if bos else 1) | (2 if special else 0))

    def detokenize(self, tokens: Iterable[SupportsIndex]) -> str:
        return self._open().detokenize(self._checked(tokens)).decode(errors="replace")

    def logits(self, tokens: str | Iterable[SupportsIndex], *, last: int | None = None) -> "NDArray[np.float32]":
        """[tokens, vocabulary], or only the `last` rows. Waits for running replies to end."""
        ids = self.tokenize(tokens) if isinstance(tokens, str) else self._checked(tokens)
        rows = len(ids) if last is None else last
        if not 0 < rows <= len(ids):
            raise ValueError(f"{len(ids)} tokens cannot give {rows} rows of logits")

        def stop_if_closed(what: bytes, done: int, total: int) -> None:
            self._open()

        try:
            return self._open().logits(ids, rows, stop_if_closed)
        finally:
            self._log_notes()

    def close(self) -> None:
        """Cancels its replies and `logits`, and frees its memory."""
        self._handle = None
        for reference in self._streams.copy():
            if stream := reference():
                stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<tovrin.Model {self.name!r} on {self.device}>"

    def _open(self) -> _native.Model:
        if (handle := self._handle) is None:
            raise Error("the model is closed")
        self._refuse_fork()
        return handle

    def _refuse_fork(self) -> None:
        if os.getpid() != self._process:
            raise Error("a model's threads do not survive a fork. Open it in this process, or use threads")

    def _checked(self, tokens: Iterable[SupportsIndex]) -> list[int]:
        ids = list(map(operator.index, tokens))
        for token in ids:
            if not 0 <= token < self.vocabulary:
                raise ValueError(f"token {token} is outside the model's vocabulary of {self.vocabulary}")
        return ids

    def _start(self, request: str, is_chat: bool) -> Stream:
        stream = Stream(self._open().start(request, is_chat), self._log_notes)
        self._streams.add(weakref.ref(stream, self._streams.discard))
        if self._handle is None:  # Another thread has closed it meanwhile.
            stream.close()
        return stream

    def _log_notes(self) -> None:
        self._refuse_fork()
        if handle := self._handle:
            for note in handle.take_notes():
                logger.warning("%s", note.decode(errors="replace"))
