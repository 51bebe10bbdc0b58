"""What the folders of a ``benchmark_output`` on a web server hold, which the server does not say.

As on HELM's own page, index files name the runs, and each file is asked for by its name.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress

from compat.errors import CompatError
from compat.model.file_types import FILES_OF_A_RUN, FILES_OF_A_SUITE, TABLES_FOLDER
from compat.storage import indexes
from compat.storage.fetching import in_order
from compat.storage.indexes import RELEASES_FOLDER, RUNS_FOLDER
from compat.storage.stores import web
from compat.storage.stores.entries import Entry, Listing, NotStoredError, RefusedError, remote_file
from compat.storage.urls import ARCHIVE_SUFFIX, join, name_of, parent_of, split_tail

_NO_INDEX = (
    "no HELM files were found at this URL{}. A web server does not list its folders, so give the "
    "URL of one suite (.../runs/NAME), release (.../releases/NAME), run or file"
)
# helm-summarize puts no run in an index unless it has these.
_FILES_OF_EVERY_RUN = ("run_spec.json", "stats.json")

# A file, the server's refusal, or None if it says that there is no such file.
_Answer = Entry | RefusedError | None


def look_up(location: str) -> Entry:
    name = name_of(location)
    if not split_tail(location)[0].endswith("/") and (
        name.endswith((".json", ".gz", ".tex")) or ARCHIVE_SUFFIX.search(name)
    ):
        return web.look_up(location)
    if name == TABLES_FOLDER:
        return _folder(location)
    answers: dict[str, _Answer] = {}
    for names in (("run_spec.json", "run_specs.json"), (*FILES_OF_A_SUITE, *FILES_OF_A_RUN)):
        answers |= _answers(location, names)
        if _found(answers):
            return _folder(location)
    if isinstance(answer := _answer(location), Entry):
        return answer
    refusals = [each for each in answers.values() if isinstance(each, RefusedError)]
    raise CompatError(_NO_INDEX.format(f": {refusals[0].reason}" if refusals else ""))


def list_folder(location: str, is_named: bool = False) -> Listing:
    """``is_named`` says that an index names this folder as a run."""
    listing = _Inquiry(location)
    if name_of(location) == TABLES_FOLDER:
        listing.add_tables()
    elif name_of(parent_of(location)) == TABLES_FOLDER:
        listing.add_linked_tables()
    else:
        listing.add_run_or_suite(is_named)
    return Listing(listing.entries, listing.unclear, listing.says_absent)


class _Inquiry:
    """Buckets answer 403, and single-page sites send a page, for a file that they do not have.

    Such an answer means a withheld file only if the file must exist, or if the server says 404 for
    others. That file is listed, so that reading it fails with the answer.
    """

    def __init__(self, location: str) -> None:
        self._location = location
        self.entries: list[Entry] = []
        self.unclear: dict[str, str] = {}
        self.says_absent = False

    def add_run_or_suite(self, is_named: bool) -> None:
        # Each name costs a request, so the place says which names to try first.
        is_suite = name_of(parent_of(self._location)) in (RUNS_FOLDER, RELEASES_FOLDER)
        of_suite = _answers(self._location, FILES_OF_A_SUITE if is_suite else ())
        of_run = _answers(self._location, () if _found(of_suite) else FILES_OF_A_RUN)
        if not (is_suite or _found(of_run)):
            of_suite = _answers(self._location, FILES_OF_A_SUITE)
        if _found(of_suite):
            self._add_suite(of_suite)
            return
        if _found(of_run) or is_named:
            self._add(of_run, _FILES_OF_EVERY_RUN if is_named else ())
        if not self.entries:
            raise NotStoredError.of([name_of(self._location)], parent_of(self._location))

    def _add_suite(self, answers: dict[str, _Answer]) -> None:
        self._add(answers)
        if "groups_metadata.json" in _found(answers):
            self._add_folders([TABLES_FOLDER])
        # A release's runs lie in its suites.
        if name_of(parent_of(self._location)) != RELEASES_FOLDER:
            self._add_folders(indexes.run_names(_found(answers)) or ())

    def add_tables(self) -> None:
        groups = []
        # A damaged file gets a report of its own.
        with suppress(CompatError):
            groups = indexes.group_names(join(parent_of(self._location), "groups_metadata.json"))
        self._add(_answers(self._location, (f"{name}.json" for name in groups)))
        self._add_folders(("json", "latex") if self.entries else ())

    def add_linked_tables(self) -> None:
        """The files of ``groups/json`` or ``groups/latex``, which the groups' tables link to."""

        def links_of(entry: Entry) -> list[str]:
            with suppress(CompatError):
                return indexes.linked_files(entry.location, name_of(self._location))
            return []

        tables = [
            each for each in list_folder(parent_of(self._location)).entries if each.kind == "file"
        ]
        names = [name for links in in_order(links_of, tables) for name in links]
        self._add(_answers(self._location, names), names)

    def _add(self, answers: dict[str, _Answer], must_exist: Collection[str] = ()) -> None:
        self.says_absent = None in answers.values()
        for name, answer in answers.items():
            url = join(self._location, name)
            if isinstance(answer, Entry):
                self.entries.append(answer)
            elif answer and (self.says_absent or name in must_exist):
                self.entries.append(remote_file(url, None, None, None))
            elif answer:
                self.unclear[url] = answer.answer

    def _add_folders(self, names: Iterable[str]) -> None:
        self.entries += [_folder(join(self._location, name)) for name in names]


def _folder(location: str) -> Entry:
    return Entry(location, "folder", 0, "")


def _found(answers: dict[str, _Answer]) -> dict[str, str]:
    return {name: each.location for name, each in answers.items() if isinstance(each, Entry)}


def _answers(folder: str, names: Iterable[str]) -> dict[str, _Answer]:
    urls = {name: join(folder, name) for name in names}
    return dict(zip(urls, in_order(_answer, urls.values()), strict=True))


def _answer(url: str) -> _Answer:
    try:
        return web.look_up(url)
    except FileNotFoundError:
        return None
    except RefusedError as error:
        if error.status not in (200, 403):
            raise
        return error
