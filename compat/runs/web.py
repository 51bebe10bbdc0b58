"""What the folders of a ``benchmark_output`` on a web server hold, which the server does not say.

As on HELM's own page, index files name the runs, and each file is asked for by its name.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from compat.errors import CompatError
from compat.model.file_types import FILES_OF_A_RUN, FILES_OF_A_SUITE, TABLES_FOLDER
from compat.runs.layout import Folder, group_names, linked_files
from compat.storage.entries import Entry, RefusedError, remote_file, remote_folder
from compat.storage.fetching import in_order
from compat.storage.file_names import RELEASES_FOLDER, RUNS_FOLDER
from compat.storage.locations import remote_store
from compat.storage.urls import join, name_of, parent_of

# helm-summarize puts no run in an index unless it has these.
_FILES_OF_EVERY_RUN = ("run_spec.json", "stats.json")

# A file, the server's refusal, or None if it says that there is no such file.
_Answer = Entry | RefusedError | None


@dataclass
class Listing:
    """What a folder holds. The other fields are for a web server, which is asked name by name."""

    entries: list[Entry] = field(default_factory=list)
    # Whether an index gave the names of the subfolders.
    is_from_index: bool = False
    # Whether it is a run that an index names and of which the server has no file.
    is_absent: bool = False
    # The URLs of the files that an index promises and for which the server answers 404.
    missing: list[str] = field(default_factory=list)
    # The answer, such as "403 Forbidden", for each URL that the server may or may not have.
    unclear: dict[str, str] = field(default_factory=dict)
    # Whether it answered 404 for some name.
    says_absent: bool = False


def require_folder(location: str) -> None:
    """Raise ``CompatError`` unless the server has some file of a run or a suite under this URL."""
    if name_of(location) == TABLES_FOLDER:
        return
    answers: dict[str, _Answer] = {}
    likely = "run_specs.json" if _is_placed_as_suite(location) else "run_spec.json"
    for names in ([likely], [*FILES_OF_A_SUITE, *FILES_OF_A_RUN]):
        answers |= _answers(location, names)
        if _found(answers):
            return
    raise _no_files_error(location, answers)


def has_run(location: str) -> bool:
    return bool(_found(_answers(location, ["run_spec.json"])))


def list_folder(location: str, *, is_indexed: bool = False, stats_only: bool = False) -> Listing:
    """``is_indexed`` says that an index names this folder as a run.

    With ``stats_only``, only the spec and the stats of such a run are asked for. Any other run or
    suite is an error if it is not there.
    """
    if name_of(location) == TABLES_FOLDER:
        listing = _tables(location)
    elif name_of(parent_of(location)) == TABLES_FOLDER:
        listing = _linked_tables(location)
    elif is_indexed:
        answers = _answers(location, _FILES_OF_EVERY_RUN if stats_only else FILES_OF_A_RUN)
        listing = _listing_of(location, answers, promised=_FILES_OF_EVERY_RUN)
        listing.is_absent = not listing.entries
    else:
        listing = _run_or_suite(location)
    listing.entries.sort(key=lambda entry: entry.name)
    return listing


def _is_placed_as_suite(location: str) -> bool:
    return name_of(parent_of(location)) in (RUNS_FOLDER, RELEASES_FOLDER)


def _run_or_suite(location: str) -> Listing:
    # Each name costs a request, so the place says which names to try first.
    kinds = [FILES_OF_A_RUN, FILES_OF_A_SUITE]
    for names in reversed(kinds) if _is_placed_as_suite(location) else kinds:
        answers = _answers(location, names)
        if found := _found(answers):
            break
    else:
        raise _no_files_error(location, answers)
    listing = _listing_of(location, answers)
    subfolders = [TABLES_FOLDER] if "groups_metadata.json" in found else []
    # A release's runs lie in its suites.
    if names is FILES_OF_A_SUITE and name_of(parent_of(location)) != RELEASES_FOLDER:
        listing.is_from_index = True
        subfolders += Folder(location, (), list(found.values())).run_names or ()
    listing.entries += [remote_folder(join(location, name)) for name in subfolders]
    return listing


def _tables(location: str) -> Listing:
    """The folder ``groups``, with a file for each group of ``groups_metadata.json``."""
    groups = []
    # A damaged file gets a report of its own.
    with suppress(CompatError):
        for metadata in _found(_answers(parent_of(location), ["groups_metadata.json"])).values():
            groups = group_names(metadata.location)
    listing = _listing_of(location, _answers(location, (f"{name}.json" for name in groups)))
    if listing.entries:
        listing.entries += [remote_folder(join(location, name)) for name in ("json", "latex")]
    return listing


def _linked_tables(location: str) -> Listing:
    """The folder ``groups/json`` or ``groups/latex``, whose files the groups' tables link to."""

    def links_of(tables: Entry) -> list[str]:
        with suppress(CompatError):
            return linked_files(tables.location, name_of(location))
        return []

    groups = [entry for entry in _tables(parent_of(location)).entries if entry.kind == "file"]
    names = [name for links in in_order(links_of, groups) for name in links]
    return _listing_of(location, _answers(location, names), promised=names)


def _listing_of(
    location: str, answers: dict[str, _Answer], promised: Collection[str] = ()
) -> Listing:
    """Buckets answer 403, and single-page sites send a page, for a file that they do not have.

    Such an answer means a withheld file only if an index has ``promised`` it, or if the server says
    404 for others. That file is listed, so that reading it fails with the answer.
    """
    listing = Listing(says_absent=None in answers.values())
    for name, answer in answers.items():
        url = join(location, name)
        if isinstance(answer, Entry):
            listing.entries.append(answer)
        elif answer is None:
            listing.missing += [url] if name in promised else []
        elif listing.says_absent or name in promised:
            listing.entries.append(remote_file(url, None, None, None))
        else:
            listing.unclear[url] = answer.answer
    return listing


def _no_files_error(location: str, answers: dict[str, _Answer]) -> CompatError:
    refusals = [answer for answer in answers.values() if isinstance(answer, RefusedError)]
    cause = f": {refusals[0].reason}" if refusals else ""
    return CompatError(
        f"no HELM files were found at this URL{cause}. A web server does not list its folders, so "
        "give the URL of one suite (.../runs/NAME), release (.../releases/NAME), run or file",
        file=location,
    )


def _found(answers: dict[str, _Answer]) -> dict[str, Entry]:
    return {name: answer for name, answer in answers.items() if isinstance(answer, Entry)}


def _answers(folder: str, names: Iterable[str]) -> dict[str, _Answer]:
    urls = {name: join(folder, name) for name in names}
    return dict(zip(urls, in_order(_plain_or_gzipped, urls.values()), strict=True))


def _plain_or_gzipped(url: str) -> _Answer:
    answer = _answer(url)
    if isinstance(answer, Entry) or not name_of(url).endswith(".json"):
        return answer
    gzipped = _answer(join(parent_of(url), f"{name_of(url)}.gz"))
    return gzipped if isinstance(gzipped, Entry) else answer


def _answer(url: str) -> _Answer:
    try:
        return remote_store(url).look_up(url)
    except FileNotFoundError:
        return None
    except CompatError as error:
        if isinstance(error, RefusedError) and error.status in (200, 403):
            return error
        error.file = url
        raise
