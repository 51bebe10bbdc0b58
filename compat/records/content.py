"""What an instance was asked and what came back, in a form that two runs can be compared by."""

import hashlib
import marshal
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from compat.records.views import InputView, MediaView, StateView
from compat.steps.lift import HIDDEN_TEXT

# Where HELM keeps its downloads differs from one machine to the next.
_LOCAL_FOLDER = re.compile(r".*[/\\]scenarios[/\\]|scenarios[/\\]", re.DOTALL)


class Content(NamedTuple):
    """Digests of an instance's parts. A part is None if the files do not hold it, or hide it."""

    # The words of the input, and the whole input with its media and messages.
    text: bytes | None
    input: bytes | None
    references: bytes | None
    prompt: bytes | None
    # The first completion, and what display files lack: the others, and a scored text's logprob.
    completion: bytes | None
    other_completions: bytes | None

    @classmethod
    def of(cls, state: StateView, earlier: "Content | None" = None) -> "Content":
        """``earlier`` is the content of the instance's requests before this one."""
        prompt, completions = prompt_of(state), completions_of(state)
        is_whole = completions is not None and state.result and state.result.success is not None
        rest = _rest(state, completions or []) if is_whole else None
        sent = prompt, completions and completions[:1], rest
        if earlier is None:
            asked = input_text(state.instance.input)
            text = None if _is_hidden(asked) else asked or None
            return cls(*map(_digest, (text, input_of(state), references_of(state), *sent)))
        chained = (
            None if before is None or part is None else _digest([before, part])
            for before, part in zip(earlier[3:], sent, strict=True)
        )
        return cls(*earlier[:3], *chained)


def input_text(asked: InputView) -> str | None:
    """The words of a question, be it text, media or a chat."""
    if text := text_among(asked.text, asked.multimedia_content):
        return text
    contents = [message.get("content") for message in asked.messages or ()]
    return "\n".join(each for each in contents if isinstance(each, str)) or asked.text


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
    for each in state.instance.references:
        lines = _lines(each.output.text, each.output.multimedia_content)
        if lines is None:
            return None
        if each.tags:
            lines.append(f"[{', '.join(sorted(map(str, each.tags)))}]")
        found.append(" ".join(lines))
    return found


def prompt_of(state: StateView) -> list[str] | None:
    request = state.request
    return _lines(request.prompt, request.multimodal_prompt, request.messages) if request else None


def completions_of(state: StateView) -> list[str] | None:
    if state.result is None:
        return None
    found = [_lines(each.text, each.multimodal_content) for each in state.result.completions]
    return None if None in found else [" ".join(lines or ()) for lines in found]


def _rest(state: StateView, completions: list[str]) -> list[Any]:
    """Where the prompt is echoed, the answer is its log probability, and not the text."""
    if state.result and state.request and state.request.echo_prompt:
        return [f"logprob {each.logprob}" for each in state.result.completions]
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
        return None if _is_hidden(text) else [str(text)] if text else []
    texts, lines = [text], [str(text)] if text else []
    for each in media.media_objects if media else ():
        texts.append(each.text)
        place = _LOCAL_FOLDER.sub("", each.location or "", count=1)
        lines.append(f"<{each.content_type} {place}>" if place else str(each.text))
    for message in messages or ():
        texts.append(message.get("content"))
        lines.append(": ".join(str(message[key]) for key in sorted(message, reverse=True)))
    return None if any(map(_is_hidden, texts)) else lines


def _is_hidden(text: object) -> bool:
    return isinstance(text, str) and text[:1] == "[" and HIDDEN_TEXT.fullmatch(text) is not None


def _digest(value: Any) -> bytes | None:
    # Later versions of the format write a value differently if another object refers to it too.
    return (
        None if value is None else hashlib.blake2b(marshal.dumps(value, 2), digest_size=12).digest()
    )
