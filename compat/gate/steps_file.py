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
    file: Path,
    proposals: list[Proposal],
    start_from: Path | None,
    base: str | None = None,
    merged: int = 0,
) -> list[Proposal]:
    """Returns the proposals that were new. A new file starts with the steps in use.

    If there are none, it names the HELM version ``base``. The first ``merged`` steps of the file
    are in the baseline, so a proposal that looks like one of them is about another change.
    """
    header = _HEADER + (_BASE.format(base) if base else "")
    source = file if has_content(file) else start_from
    with in_file(source or file):
        content = source.read_bytes() if source else header.encode()
    text = content.decode(errors="replace")
    if re.search(r"^\s*step\s*=", text, re.MULTILINE):
        reason = "lists its steps as `step = [...]`; write them as [[step]] tables to add more"
        raise CompatError(reason, file=str(source))
    *_, recent = _STEP_HEADER.split(text, merged) if merged else [text]
    # The first lines of that belong to the last merged step.
    recent = re.sub(r"(?s)\A.*?(?=\n\s*[#\[]|\Z)", "", recent) if merged else recent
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


def _usable(text: str, proposals: list[Proposal]) -> list[Proposal]:
    """A step that `--steps` would refuse becomes a comment, with the reason."""
    usable = []
    with tempfile.TemporaryDirectory() as scratch:
        for proposal in proposals:
            longer = f"{text}\n{_render(proposal)}"
            (trial := Path(scratch, "steps.toml")).write_bytes(
                longer.encode(errors="backslashreplace")
            )
            try:
                read_steps(trial)
            except CompatError as error:
                proposal = proposal._replace(
                    question=f"This step would be refused: {error.reason}."
                )
            else:
                text = longer
            usable.append(proposal)
    return usable


def _is_in(text: str, proposal: Proposal) -> bool:
    """Whether it was proposed before, or the maintainer has taken up one of its options."""
    plain = re.sub(r"[\s#]", "", text).replace("'", '"')
    if not proposal.options or any("function" in step for step in proposal.options[-1:]):
        return re.sub(r"[\s#]", "", proposal.about).replace("'", '"') in plain
    for step in proposal.options:
        kind = next(iter(step))
        marks = [f"{kind}={_toml(step[kind])}", *step.get("where", {}).values()]
        marks += list(step["values"]) if isinstance(step.get("values"), dict) else []
        if any(all(mark in block for mark in marks) for block in plain.split("[[step]]")):
            return True
    return False


def _render(proposal: Proposal) -> str:
    sentences = " ".join(filter(None, [proposal.about, proposal.question]))
    printable = "".join(letter if letter.isprintable() else " " for letter in sentences)
    comment = textwrap.wrap(printable, 98, break_long_words=False, break_on_hyphens=False)
    tables = [
        ["[[step]]", *(f"{key} = {_toml(value)}" for key, value in step.items())]
        for step in proposal.options
    ]
    lines = [f"# {line}" for line in comment]
    for table in tables:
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
