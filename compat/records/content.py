"""What an instance was asked and what came back, in a form that two runs can be compared by."""

import hashlib
import marshal
import os
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from compat.records.decode import InputView, MediaView, StateView
from compat.steps.lift import HIDDEN_TEXT
from compat.storage.locations import is_on_disk, is_within

# Where HELM keeps its downloads differs from one machine to the next. A URL is the same on all.
_LOCAL_FOLDER = re.compile(r"\A(?!\w+://)(.*[/\\])?scenarios[/\\]", re.DOTALL)
_DIGEST_SIZE = hashlib.sha256().digest_size


class Content(NamedTuple):
    """Digests of an instance's parts. A part is None if the files do not hold it, or hide it."""

    # The words of the input with the names of its media, and the whole input with its roles.
    text: bytes | None
    input: bytes | None
    references: bytes | None = None
    prompt: bytes | None = None
    # The first completion, and what display files lack: the others, and a scored text's logprob.
    completion: bytes | None = None
    other_completions: bytes | None = None
    # The bytes of the input's media files. Two instances that both have it and differ in it are
    # different questions, although their files have the same names.
    media: bytes | None = None

    @classmethod
    def of_input(cls, state: StateView, run_path: str = "") -> "Content":
        """Only ``text``, ``input`` and ``media``. ``run_path`` says where to look for the media."""
        text, whole_input, media = _input_digests(state, run_path)
        return cls(text, whole_input, media=media)

    @classmethod
    def of(
        cls, state: StateView, earlier: "Content | None" = None, run_path: str = ""
    ) -> "Content":
        """``earlier`` is the content of the instance's requests before this one."""
        prompt: Any = prompt_of(state)
        completions = completions_of(state)
        first: Any = completions and completions[:1]
        is_whole = completions is not None and state.result and state.result.success is not None
        others: Any = _rest(state, completions or []) if is_whole else None
        if earlier is None:
            text, whole_input, media = _input_digests(state, run_path)
            references = _digest(references_of(state))
        else:
            text, whole_input, media = earlier.text, earlier.input, earlier.media
            references = earlier.references
            prompt = _after(earlier.prompt, prompt)
            first = _after(earlier.completion, first)
            others = _after(earlier.other_completions, others)
        return cls(
            text, whole_input, references, _digest(prompt), _digest(first), _digest(others), media
        )


def _after(earlier: bytes | None, part: Any) -> list[Any] | None:
    return None if earlier is None or part is None else [earlier, part]


def _input_digests(
    state: StateView, run_path: str
) -> tuple[bytes | None, bytes | None, bytes | None]:
    """The parts ``text``, ``input`` and ``media`` of a ``Content``."""
    asked = state.instance.input
    if asked.multimedia_content is None and not asked.messages:
        plain = _digest(_lines(asked.text, None) or None)
        return plain, plain, None
    words = input_text(asked)
    media = asked.multimedia_content.media_objects if asked.multimedia_content else ()
    locations = [medium.location for medium in media if medium.location]
    parts = [*([str(words)] if words else []), *map(_media_name, locations)]
    files = [_file_digest(location, run_path) for location in locations]
    return (
        None if _is_hidden(words) else _digest(parts or None),
        _digest(input_of(state)),
        _digest(files) if files and all(files) else None,
    )


def _media_name(location: str) -> str:
    return _LOCAL_FOLDER.sub("", location, count=1)


def _file_digest(location: str, run_path: str) -> bytes | None:
    """Of a media file in the local ``benchmark_output`` that holds the run. No other is opened."""
    if not (run_path and is_on_disk(run_path) and _LOCAL_FOLDER.match(location)):
        return None
    output = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(run_path))))
    downloads = os.path.join(output, "scenarios")
    path = os.path.join(downloads, _media_name(location))
    try:
        if os.path.isfile(path) and is_within(path, downloads):
            return _bytes_digest(path, os.stat(path).st_mtime_ns)
    except (OSError, ValueError):
        pass
    return None


@lru_cache(maxsize=100_000)
def _bytes_digest(path: str, modified: int) -> bytes:
    """The runs of many models show the same files, so each version of one is read once."""
    digest = hashlib.blake2b(digest_size=12)
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.digest()


def input_text(asked: InputView) -> str | None:
    """The words of a question, be it text, media or a chat."""
    if text := text_among(asked.text, asked.multimedia_content):
        return text
    contents = [message.get("content") for message in asked.messages or ()]
    return "\n".join(content for content in contents if isinstance(content, str)) or asked.text


def text_among(text: str | None, media: MediaView | None) -> str | None:
    """HELM leaves ``text`` empty where the words are among the media."""
    return text if text or media is None else media.text or text


def input_of(state: StateView) -> list[str] | None:
    """The input as lines of text, in which each medium and message has one."""
    asked = state.instance.input
    return _lines(asked.text, asked.multimedia_content, asked.messages) or None


def references_of(state: StateView) -> list[str] | None:
    if state.instance.input.text is None and not state.instance.references:
        return None  # The run has lost the instance.
    found = []
    for reference in state.instance.references:
        lines = _lines(reference.output.text, reference.output.multimedia_content)
        if lines is None:
            return None
        if reference.tags:
            lines.append(f"[{', '.join(sorted(map(str, reference.tags)))}]")
        found.append(" ".join(lines))
    return found


def prompt_of(state: StateView) -> list[str] | None:
    request = state.request
    return _lines(request.prompt, request.multimodal_prompt, request.messages) if request else None


def completions_of(state: StateView) -> list[str] | None:
    if state.result is None:
        return None
    found = []
    for output in state.result.completions:
        lines = _lines(output.text, output.multimodal_content)
        if lines is None:
            return None
        found.append(" ".join(lines))
    return found


def _rest(state: StateView, completions: list[str]) -> list[Any]:
    """Where the prompt is echoed, the answer is its log probability, and not the text."""
    if state.result and state.request and state.request.echo_prompt:
        return [f"logprob {output.logprob}" for output in state.result.completions]
    return completions[1:]


def texts_of(states: Sequence[StateView], respect: str) -> str:
    """The input, references, prompt or completion of an instance's requests, as one text."""
    if respect == "completion":
        found = [(state, completions_of(state) or []) for state in states]
        parts = [[*texts[:1], *_rest(state, texts)] for state, texts in found]
    elif respect == "prompt":
        parts = [prompt_of(state) or [] for state in states]
    else:
        read = input_of if respect == "input" else references_of
        parts = [read(state) or [] for state in states[:1]]
    return "\n".join(line for lines in parts for line in lines)


def _lines(
    text: str | None, media: MediaView | None, messages: list[dict[str, Any]] | None = None
) -> list[str] | None:
    if media is None and not messages:
        if not text:
            return []
        plain = str(text)
        return None if plain[0] == "[" and _is_hidden(plain) else [plain]
    texts, lines = [text], [str(text)] if text else []
    for medium in media.media_objects if media else ():
        texts.append(medium.text)
        place = _media_name(medium.location or "")
        lines.append(f"<{medium.content_type} {place}>" if place else str(medium.text))
    for message in messages or ():
        texts.append(message.get("content"))
        lines.append(": ".join(str(message[key]) for key in sorted(message, reverse=True)))
    return None if any(map(_is_hidden, texts)) else lines


def _is_hidden(text: object) -> bool:
    return isinstance(text, str) and text[:1] == "[" and HIDDEN_TEXT.fullmatch(text) is not None


def _digest(value: Any) -> bytes | None:
    """A short value stands for itself, which is quicker than hashing it."""
    if value is None:
        return None
    # Later versions of the format write a value differently if another object refers to it too.
    packed = marshal.dumps(value, 2)
    return packed if len(packed) < _DIGEST_SIZE else hashlib.sha256(packed).digest()
