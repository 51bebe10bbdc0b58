"""Write proposed steps as TOML. A file that exists is only added to."""

import json
import re
import tempfile
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

from compat.errors import CompatError, in_file
from compat.steps.fork_file import read_steps
from compat.storage.atomic import atomic_write

StepTable = dict[str, Any]
# What only the maintainer knows. `...` is not TOML, so an unfilled blank cannot pass for a value.
BLANK: Any = ...

_STEP_HEADER = re.compile(r"^[ \t]*\[\[\s*step\s*\]\]", re.MULTILINE)
_HEADER = """\
# Steps that bring stored runs up to this code, applied in order.
# `helm-compat gate --steps` checks them, and `helm-compat migrate --steps` runs them.
format = 1
"""
_BASE = """\
# The version of HELM whose shape the steps start from.
base = "{}"
"""


class Proposal(NamedTuple):
    """What ``--write-steps`` adds to the file for one finding."""

    about: str
    # The one step that is certain, or those to choose from.
    options: list[StepTable]
    # What the maintainer must do. With a question, the steps are commented out.
    question: str | None = None
    # Proposals are written in the order of this.
    order: tuple[int, bool] = (1, True)

    @property
    def is_certain(self) -> bool:
        return self.question is None


def write_steps(
    file: Path, proposals: list[Proposal], start_from: Path | None, base: str | None, merged: int
) -> list[Proposal]:
    """Append the proposals that the file does not have yet, and return them.

    A new file starts as a copy of ``start_from``, or else names the HELM version ``base``. The
    first ``merged`` steps are in the baseline, so a proposal like one of them is a new change.
    """
    header = _HEADER + (_BASE.format(base) if base else "")
    source = file if has_content(file) else start_from
    with in_file(source or file):
        content = source.read_bytes() if source else header.encode()
    text = content.decode(errors="replace")
    if re.search(r"^\s*step\s*=", text, re.MULTILINE):
        reason = "lists its steps as `step = [...]`; write them as [[step]] tables to add more"
        raise CompatError(reason, file=str(source))
    recent = _after_steps(text, merged)
    new = _usable(text, [proposal for proposal in proposals if not _is_in(recent, proposal)])
    addition = "".join(f"\n{_render(proposal)}\n" for proposal in new)
    if addition and not text.endswith("\n"):
        addition = f"\n{addition}"
    if "\r\n" in text:
        addition = addition.replace("\n", "\r\n")
    if new or source != file:
        with in_file(file), atomic_write(file) as stream:
            stream.write(content + addition.encode(errors="backslashreplace"))
    return new


def has_content(file: Path) -> bool:
    return file.is_file() and file.stat().st_size > 0


def _after_steps(text: str, count: int) -> str:
    """The text from the first comment or table after that many steps."""
    if not count:
        return text
    rest = _STEP_HEADER.split(text, count)[-1]
    following = re.search(r"\n\s*[#\[]", rest)
    return rest[following.start() :] if following else ""


def _usable(text: str, proposals: list[Proposal]) -> list[Proposal]:
    """A step that `--steps` would refuse becomes a comment, with the reason."""
    usable = []
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "steps.toml")
        for proposal in proposals:
            longer = f"{text}\n{_render(proposal)}"
            draft.write_bytes(longer.encode(errors="backslashreplace"))
            try:
                read_steps(draft)
            except CompatError as error:
                question = f"This step would be refused: {error.reason}."
                proposal = proposal._replace(question=question)
            else:
                text = longer
            usable.append(proposal)
    return usable


def _is_in(text: str, proposal: Proposal) -> bool:
    """Whether it was proposed before, or the maintainer has taken up one of its options."""
    plain = _without_layout(text)
    # A function's name is the maintainer's, so only the comment shows such a proposal.
    if not proposal.options or "function" in proposal.options[-1]:
        return _without_layout(proposal.about) in plain
    for step in proposal.options:
        kind = next(iter(step))
        marks = [f"{kind}={_toml(step[kind])}", *step.get("where", {}).values()]
        marks += list(step["values"]) if isinstance(step.get("values"), dict) else []
        if any(all(mark in block for mark in marks) for block in plain.split("[[step]]")):
            return True
    return False


def _without_layout(text: str) -> str:
    """The text without spaces and comment signs, and with one kind of quote."""
    return re.sub(r"[\s#]", "", text).replace("'", '"')


def _render(proposal: Proposal) -> str:
    sentences = " ".join(filter(None, [proposal.about, proposal.question]))
    printable = "".join(letter if letter.isprintable() else " " for letter in sentences)
    comment = textwrap.wrap(printable, 98, break_long_words=False, break_on_hyphens=False)
    lines = [f"# {line}" for line in comment]
    for step in proposal.options:
        table = ["[[step]]", *(f"{key} = {_toml(value)}" for key, value in step.items())]
        lines += table if proposal.is_certain else ["#", *(f"# {line}" for line in table)]
    return "\n".join(lines)


def _toml(value: Any) -> str:
    if value is BLANK:
        return "..."
    if isinstance(value, dict):
        keys = (key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _toml(key) for key in value)
        pairs = (f"{key} = {_toml(item)}" for key, item in zip(keys, value.values(), strict=True))
        return f"{{ {', '.join(pairs)} }}" if value else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    # Python spells nan and inf as TOML does, and JSON's strings are TOML's but for this character.
    text = repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
    return text.replace("\x7f", "\\u007f")
