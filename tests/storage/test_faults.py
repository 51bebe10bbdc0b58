"""A copy is the file, or it is an error."""

import pytest

import compat
from tests.storage.servers import PAGE, whole

RUN = "runs/v1/qa:model=a"
STATS = f"{RUN}/stats.json"


@pytest.mark.parametrize("gzipped", [True, False])
@pytest.mark.parametrize("composite", [True, False])
@pytest.mark.parametrize("listed", [True, False])
def test_a_broken_download_from_a_bucket_asks_for_the_rest(
    bucket, files, gzipped, composite, listed
):
    bucket.gzipped, bucket.composite, asked = gzipped, composite, []
    third = len(bucket.stored(STATS)) // 3 + 1

    def fault(request, answer):
        if request.name == STATS:
            asked.append((request.headers["Range"], request.query.get("generation")))
            return answer._replace(cut_at=third)
        return None

    bucket.fault = fault

    if listed:
        (stats,) = [run.stats for run in compat.find_runs(f"gs://public/{RUN}")]
    else:
        stats = compat.load(f"gs://public/{STATS}")

    assert stats == compat.from_json(files[STATS], list[compat.Stat])
    generation = bucket.generation(STATS) if listed else None
    assert asked == [
        (rest, generation) for rest in (None, f"bytes={third}-", f"bytes={2 * third}-")
    ]


def test_an_object_that_is_replaced_meanwhile_is_never_spliced(bucket, files):
    def fault(request, answer):
        files[STATS] = files[STATS].replace(b"name", b"nane", 1)
        return answer._replace(cut_at=100)

    bucket.fault = fault

    with pytest.raises(compat.CompatError, match="changed while it was being read"):
        compat.load(f"gs://public/{STATS}")


def test_an_object_that_is_replaced_after_its_listing_is_an_error(bucket, files):
    for run in compat.find_runs(f"gs://public/{RUN}"):
        files[STATS] = b"[]"
        with pytest.raises(compat.CompatError, match="replaced or deleted after it was listed"):
            run.load("stats.json")

    assert compat.load(f"gs://public/{STATS}") == []


def test_a_composite_object_is_held_to_its_crc32c(bucket):
    bucket.gzipped, bucket.composite = False, True
    bucket.fault = lambda request, answer: answer._replace(body=answer.body.replace(b"1", b"2"))

    with pytest.raises(compat.CompatError, match="CRC32C checksum"):
        compat.load(f"gs://public/{STATS}")


def test_an_object_is_held_to_its_checksum_behind_a_proxy_that_drops_googles_headers(bucket, files):
    bucket.gzipped, damage = False, {}

    def proxy(request, answer):
        body = answer.body.decode().translate(damage).encode()
        return request.name == STATS and whole(body)

    bucket.fault = proxy
    assert compat.load(f"gs://public/{STATS}") == compat.from_json(files[STATS], list[compat.Stat])

    damage[ord("1")] = "2"
    with pytest.raises(compat.CompatError, match="CRC32C checksum"):
        compat.load(f"gs://public/{STATS}")


def test_a_bad_request_is_not_called_private(bucket):
    bucket.fault = lambda *_: bucket.json({"error": {"message": "Invalid bucket name"}}, 400)

    with pytest.raises(compat.CompatError, match=r"400 Bad Request: Invalid bucket name$"):
        compat.find_runs("gs://public/runs/")


@pytest.mark.parametrize("listing", [[], {"items": [1]}, {"items": [{"name": "runs/a"}]}])
def test_a_listing_of_another_shape_is_refused(bucket, listing):
    bucket.fault = lambda *_: bucket.json(listing)

    with pytest.raises(compat.CompatError, match="does not answer as Cloud Storage does"):
        list(compat.find_runs("gs://public", on_error="raise"))


refusals = pytest.mark.parametrize(
    ("refusal", "said"),
    [(whole(b"", status=403), "403 Forbidden"), (PAGE, "200 with an HTML page")],
)


def failures(report):
    return {file.file: file.error.message for file in report.files if file.error}


@refusals
@pytest.mark.parametrize(
    "name", [f"{RUN}/scenario.json", "runs/v1/costs.json", "runs/v1/groups/tides.json"]
)
def test_a_refusal_is_an_error_where_absent_files_get_404(web, cli, tmp_path, refusal, said, name):
    withheld = (name, "runs/v1/groups/unused.json") if "groups" in name else (name,)
    web.fault = lambda request, answer: request.name in withheld and refusal

    assert said in failures(compat.migrate(f"{web.url}/runs/v1", tmp_path))[f"{web.url}/{name}"]
    assert cli("check", f"{web.url}/runs/v1").exit_code == 1


@refusals
@pytest.mark.parametrize("name", [STATS, "runs/v1/groups/latex/tides_all.tex"])
def test_a_refusal_is_an_error_for_a_file_that_an_index_lists(web, tmp_path, refusal, said, name):
    web.fault = lambda request, answer: (answer.status == 404 or request.name == name) and refusal

    ((file, message),) = failures(compat.migrate(f"{web.url}/runs/v1", tmp_path)).items()

    assert file == f"{web.url}/{name}"
    assert said in message


@refusals
def test_otherwise_one_note_sums_the_refusals_up(web, cli, tmp_path, refusal, said):
    web.fault = lambda request, answer: answer.status == 404 and refusal
    suite = f"{web.url}/runs/v1"

    with pytest.warns(
        compat.CompatWarning, match=f"{said}, and never 404.*instances.json"
    ) as notes:
        assert len(list(compat.find_runs(suite))) == 2
    assert sum(said in str(note.message) for note in notes) == 1
    with pytest.warns(compat.CompatWarning, match=said):
        assert "instances.json" not in compat.open_run(f"{web.url}/{RUN}").files
    for result in cli("check", suite), cli("migrate", suite, "--out", tmp_path):
        assert (result.exit_code, result.output.count(said)) == (0, 1)
    with pytest.raises(compat.CompatError, match=f"{said}.*give the URL of one suite"):
        compat.find_runs(web.url)


def test_json_that_a_server_calls_html_is_read(web):
    web.fault = lambda request, answer: whole(answer.body, {"Content-Type": "text/html"})

    assert compat.load(f"{web.url}/{STATS}")
