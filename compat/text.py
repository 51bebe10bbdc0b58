"""Text from users' files, written so that it stays text in a terminal or in Markdown."""

import re
import unicodedata

# An underscore inside a word, as in exact_match, is no emphasis.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")
_JOINERS = "\u200c\u200d"


def printable(text: object) -> str:
    """One line with no control character, and nothing that a CI runner takes for a command.

    Unusual spaces are written as escapes, so that a reader can see how two texts differ.
    """
    return without_ci_commands(_escaped(str(text), keep_spaces=False))


def visible(text: object) -> str:
    """As ``printable``, for a document: no-break and other unusual spaces stay as they are."""
    return without_ci_commands(_escaped(str(text), keep_spaces=True))


def _escaped(text: str, keep_spaces: bool) -> str:
    if text.isprintable():
        return text

    def is_kept(previous: str, character: str) -> bool:
        if character in _JOINERS:
            # Persian and Indic words, and some emoji, are spelled with these.
            return not previous.isascii()
        return character.isprintable() or (keep_spaces and unicodedata.category(character) == "Zs")

    return "".join(
        character if is_kept(previous, character) else ascii(character)[1:-1]
        for previous, character in zip(f" {text}", text, strict=False)
    )


def without_ci_commands(line: str) -> str:
    """Escape the signs with which a line of a log gives GitHub or Azure a command."""
    if line.lstrip().startswith("::"):
        line = line.replace("::", "\\x3a:", 1)
    return line.replace("##[", "#\\x23[")


def markdown_text(text: object) -> str:
    """Text that Markdown shows as it is, and not as a link, a tag, emphasis or a table's edge."""
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", visible(text))


def natural_order(text: str) -> list[tuple[str, int]]:
    """A key that sorts "level 2" before "level 10"."""
    pieces = re.findall(r"([^0-9]*)([0-9]{0,18})", text)
    return [(start + "0" if digits else start, int(digits or 0)) for start, digits in pieces]
