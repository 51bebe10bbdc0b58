"""Every kind of source gives what the same files give on disk."""

import shutil

import pytest

import compat
from tests.storage.outputs import AWKWARD, names_of, results
from tests.storage.servers import whole

_ON_DISK = {}


@pytest.fixture
def same_as_on_disk(cli, local, tmp_path):
    def compare(source, folder):
        if folder not in _ON_DISK:
            _ON_DISK[folder] = results(cli, local / folder, tmp_path / "from disk")
        assert _ON_DISK[folder]["check"][0]["ok"] > 20
        assert results(cli, source, tmp_path / "from source") == _ON_DISK[folder]
        assert cli("diff", source, local / folder).exit_code == 0

    return compare


def test_a_bucket_that_is_gzipped_at_rest(bucket, same_as_on_disk):
    same_as_on_disk("gs://public/releases/r1", "releases/r1")


def test_a_release_on_the_web_with_gzip_encoding(web, same_as_on_disk):
    web.gzipped = True

    same_as_on_disk(f"{web.url}/releases/r1/", "releases/r1")


def test_a_suite_behind_a_signature_that_is_valid_only_for_get(web, same_as_on_disk):
    def check_signature(request, answer):
        is_valid = request.command == "GET" and request.path.endswith("?sig=a%2Fb%2B::c&x=/y")
        return None if is_valid else whole(b"", status=403)

    web.fault = check_signature

    same_as_on_disk(f"{web.url}/runs/v2?sig=a%2Fb%2B::c&x=/y", "runs/v2")


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive(kind, local, tmp_path, same_as_on_disk):
    archive = shutil.make_archive(tmp_path / "old", kind, local)

    same_as_on_disk(f"{archive}/runs/v2", "runs/v2")


def test_a_name_with_two_colons_in_any_store_of_fsspec(local, tmp_path):
    root = f"memory://{tmp_path.name}"

    assert compat.migrate(local / "runs" / "v2", f"{root}/v2").ok

    assert names_of(compat.find_runs(root)) == [("v2", "qa:model=b"), ("v2", AWKWARD)]
    assert compat.open_run(f"simplecache::{root}/v2/{AWKWARD}").spec.name == AWKWARD
