"""What `migrate --to` writes, given to the real reader of each release."""

import tempfile
from functools import cache
from pathlib import Path

import pytest

import compat
from scripts.compatibility import files_by_writer
from scripts.older_readers import files_under
from scripts.published import RELEASES
from tests.releases.paths import grouped
from tests.support import CORPORA, EDGE, exact, leaves, read


@cache
def classes_of(version):
    return compat.schema(release=version) | {"spec_classes": None}


@cache
def upgraded(name, text):
    """The file after a plain migration."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(text)
        assert compat.migrate(Path(folder, name), Path(folder, "out.json")).ok
        return read(Path(folder, "out.json"))


def places(document):
    """The keys of every value, at any depth."""
    return {keys[:depth] for keys, _ in leaves(document) for depth in range(len(keys) + 1)}


@pytest.fixture(scope="module")
def files():
    others = [EDGE / name for name in ("fork", "odd-values", "early-2024")] + CORPORA[1:]
    groups = [*files_by_writer().values(), *map(files_under, others)]
    return [file for group in groups for file in group]


def unreported_losses(trial):
    written = places(next(iter(trial.after.written.values())))
    kept = (keys for keys, leaf in leaves(trial.migrated) if leaf != "null")
    lost = {grouped(keys) for keys in kept if keys not in written}
    return [path for path in lost if not path.startswith(tuple(note.path for note in trial.notes))]


def lost_on_the_way_back(trial):
    name, stored = trial.original.file, trial.original.document
    direct, back = (upgraded(name, exact(document)) for document in (stored, trial.migrated))

    def is_no_loss(keys, leaf):
        if (keys[-1], leaf) == ("multi_label", "false"):
            # A migration spells out this default, except in a file of the shape of 0.2.2 or 0.2.3.
            return keys not in places(stored)
        # An empty object may gain a key.
        return leaf == "{}" and keys in places(back)

    return {leaf for leaf in set(leaves(direct)) - set(leaves(back)) if not is_no_loss(*leaf)}


@pytest.mark.parametrize("version", RELEASES)
def test_the_release_reads_every_writers_files_or_they_are_refused(replayed, files, version):
    index = RELEASES.index(version)
    if index and classes_of(version) == classes_of(RELEASES[index - 1]):
        # It has the snapshot of the release before it, so it gets only the one file that changes.
        files = [
            file for file in files if file.file == "scenario_state.json" and not file.is_generated
        ]

    trials = {id(trial): trial for trial in replayed.readers[version].trials(files)}.values()

    assert any(trial.before.crash and not trial.refusal for trial in trials)
    for trial in trials:
        origin = trial.original.origin
        if trial.refusal:
            assert trial.before.crash, origin
            assert f"HELM {version}" in trial.refusal.reason, origin
        else:
            assert trial.after.crash is None, origin
            assert unreported_losses(trial) == [], origin
            if trial.migrated is not trial.original.document:
                assert lost_on_the_way_back(trial) == set(), origin
