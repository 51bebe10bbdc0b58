"""What `migrate --to` writes, given to the real reader of each release."""

import json

import pytest

from compat.convert.rules import upgrade
from compat.model.file_types import FILE_TYPES
from compat.paths import ABSENT, grouped_path, value_at
from compat.schemas.releases import release_groups
from scripts.compatibility import files_by_writer
from scripts.older_readers import files_under
from scripts.published import RELEASES
from tests.support import CORPORA, EDGE, leaves

FIRSTS = [versions[0] for versions in release_groups(RELEASES).values()]


@pytest.fixture(scope="module")
def files():
    others = [EDGE / name for name in ("fork", "odd-values", "early-2024")] + CORPORA[1:]
    groups = [*files_by_writer().values(), *map(files_under, others)]
    return [each for group in groups for each in group]


def unreported_losses(trial):
    written = json.loads(next(iter(trial.after.written.values())))
    lost = {
        grouped_path(keys)
        for keys, leaf in leaves(trial.migrated)
        if leaf != "null" and value_at(written, keys) is ABSENT
    }
    return [path for path in lost if not path.startswith(tuple(n.path for n in trial.notes))]


def lost_on_the_way_back(trial):
    hint = FILE_TYPES[trial.original.file]
    direct, back = (upgrade(each, hint) for each in (trial.original.document, trial.migrated))

    def is_no_loss(keys, leaf):
        if (keys[-1], leaf) == ("multi_label", "false"):
            # A migration spells out this default, except in a file of the shape of 0.2.2 or 0.2.3.
            return value_at(trial.original.document, keys) is ABSENT
        # An empty object may gain a key.
        return leaf == "{}" and value_at(back, keys) is not ABSENT

    return {each for each in set(leaves(direct)) - set(leaves(back)) if not is_no_loss(*each)}


@pytest.mark.parametrize("version", RELEASES)
def test_the_release_reads_every_writers_files_or_they_are_refused(replayed, files, version):
    if version not in FIRSTS:
        # It has the snapshot of the release before it, so it gets only the one file that changes.
        files = [each for each in files if each.file == "scenario_state.json" and not each.fills]

    trials = {id(each): each for each in replayed.readers[version].trials(files)}.values()

    assert any(each.before.crash and not each.refusal for each in trials)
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
