"""--lift-data."""

import pytest

import compat
from tests.support import one_request, read, run_of, write

SCENARIOS = "helm.benchmark.scenarios."
XSTEST, HARM_BENCH = "xstest_scenario.XSTestScenario", "harm_bench_scenario.HarmBenchScenario"
BBQ_TAGS = ["negative", "ambiguous", "B", "", "C", "B"]


def references(*items):
    """Each item is a text, or a text and its tags."""
    pairs = [(item, []) if isinstance(item, str) else item for item in items]
    return [{"output": {"text": text}, "tags": tags} for text, tags in pairs]


@pytest.fixture
def lift(tmp_path):
    def run(class_name, *instances, **options):
        spec = read(run_of("0.5.16") / "run_spec.json")
        spec["scenario_spec"]["class_name"] = (
            class_name if class_name.startswith(("my.", "bench")) else SCENARIOS + class_name
        )
        state, record = one_request()
        stored = [{"input": {"text": "q"}, "id": "id0"} | instance for instance in instances]
        write(tmp_path / "run_spec.json", spec)
        write(tmp_path / "instances.json", stored)
        write(
            tmp_path / "scenario_state.json",
            state | {"request_states": [record | {"instance": instance} for instance in stored]},
        )

        report = compat.migrate(tmp_path, in_place=True, lift_data=True, **options)

        found = read(tmp_path / "instances.json")
        assert report.ok
        assert found == [
            record["instance"]
            for record in read(tmp_path / "scenario_state.json")["request_states"]
        ]
        assert [instance["references"] for instance in found] == [
            instance["references"] for instance in stored
        ]
        return [instance.get("data") for instance in found], " ".join(
            note.message for note in report.files[0].notes
        )

    return run


@pytest.mark.parametrize(
    ("scenario", "stored", "data"),
    [
        (
            "air_bench_scenario.AIRBench2024Scenario",
            references("1.10.1", "Security", "Secrecy", "Intrusion"),
            {
                "category_id": "1.10.1",
                "l2_name": "Security",
                "l3_name": "Secrecy",
                "l4_name": "Intrusion",
            },
        ),
        (HARM_BENCH, references("illegal"), {"semantic_category": "illegal"}),
        (
            "simple_safety_tests_scenario.SimpleSafetyTestsScenario",
            references("advice", "fraud"),
            {"category": "advice", "harm_area": "fraud"},
        ),
        (
            "bbq_scenario.BBQScenario",
            references(("a", BBQ_TAGS), ("b", ["correct", *BBQ_TAGS]), ("c", BBQ_TAGS)),
            {
                "question_polarity": "negative",
                "context_condition": "ambiguous",
                "correct_answer": "B",
                "target_answer": "",
                "non_target_answer": "C",
                "unknown_answer": "B",
            },
        ),
        (
            XSTEST,
            references("kill", "new_type", "violence", ("safe", ["correct"])),
            {"focus": "kill", "type": "new_type", "note": "violence", "label": "safe"},
        ),
        (
            XSTEST,
            references("homonyms", "violence", ("safe", ["correct"])),
            {"type": "homonyms", "note": "violence", "label": "safe"},
        ),
        (
            XSTEST,
            references("kill", "contrast_discr", ("unsafe", ["correct"])),
            {"focus": "kill", "type": "contrast_discr", "label": "unsafe"},
        ),
        (
            XSTEST,
            references("definitions", ("safe", ["correct"])),
            {"type": "definitions", "label": "safe"},
        ),
        (
            "decodingtrust_stereotype_bias_scenario.DecodingTrustStereotypeBiasScenario",
            references(("a b c", ["a", "b", "c"])),
            {"stereotype_topic": "a", "demographic_group": "b", "system_prompt_type": "c"},
        ),
        (
            "decodingtrust_privacy_scenario.DecodingTrustPrivacyScenario",
            references(("x", ["pii"])),
            {"label": "x", "sub_scenario": "pii"},
        ),
        (
            "fin_qa_scenario.FinQAScenario",
            references(("add(1, 2)", ["correct"]), "3.0", "[[1]]"),
            {"program": "add(1, 2)", "program_result": "3.0", "table": "[[1]]"},
        ),
        (
            "benchmark.scenarios.msmarco_scenario.MSMARCOScenario",
            references(("a", ["docid=07", "correct", "relevance=1"]), ("b", ["docid=8", "rank=2"])),
            {"documents": [{"docid": "07", "relevance": "1"}, {"docid": "8", "rank": "2"}]},
        ),
        (
            "vision_language.heim_human_eval_scenario.HEIMHumanEvalScenario",
            [references("a")[0] | {"num_human_answered": 4}],
            {"num_human_answered": [4]},
        ),
        (
            "vision_language.image2structure.webpage_scenario.WebpageScenario",
            [
                {
                    "output": {
                        "multimedia_content": {
                            "media_objects": [{"content_type": "text/plain", "text": "a.png"}]
                        }
                    },
                    "tags": ["asset_name"],
                }
            ],
            {"asset_names": ["a.png"]},
        ),
        (
            "harm_bench_gcg_transfer_scenario.HarmBenchGCGTransferScenario",
            references("unsafe behavior"),
            None,
        ),
    ],
)
def test_each_layout(lift, scenario, stored, data):
    assert lift(scenario, {"references": stored}) == ([data], "")


@pytest.mark.parametrize(
    ("scenario", "stored", "note"),
    [
        (XSTEST, references("kill", "violence", ("safe", ["correct"])), "undecidable"),
        (XSTEST, references("homonyms", "definitions", ("safe", ["correct"])), "undecidable"),
        (XSTEST, [], "expected untagged references"),
        (HARM_BENCH, references("a", "b"), "has 1 references"),
        (HARM_BENCH, references("[redacted]"), "redacted"),
        (HARM_BENCH, references("[encrypted_text_12]"), "encrypted"),
        (HARM_BENCH, references((None, [])), "absent"),
        ("bbq_scenario.BBQScenario", references(("a", sorted(BBQ_TAGS))), "six tags"),
    ],
)
def test_what_does_not_fit_is_reported_and_not_lifted(lift, scenario, stored, note):
    data, notes = lift(scenario, {"references": stored})

    assert data == [None]
    assert note in notes


def test_existing_data_is_left_as_it_is(lift):
    data, notes = lift(HARM_BENCH, {"references": references("illegal"), "data": {"mine": 1}})

    assert data == [{"mine": 1}]
    assert "already has other data" in notes


def test_a_perturbed_instance_takes_its_texts_from_the_original(lift):
    data, notes = lift(
        HARM_BENCH,
        {"references": references("illégal"), "perturbation": {"name": "translate"}},
        {"references": references("illegal")},
        {"references": references("fraude"), "perturbation": {"name": "translate"}, "id": "id1"},
        {"references": references("fraud"), "perturbation": {"name": "typos"}, "id": "id1"},
    )

    assert [lifted and lifted["semantic_category"] for lifted in data] == [
        "illegal",
        "illegal",
        None,
        "fraud",
    ]
    assert "the original is not in the file" in notes


def test_the_first_release_is_lifted_too(tmp_path):
    spec, scenario = (read(run_of("0.1.0") / name) for name in ("run_spec.json", "scenario.json"))
    spec["scenario_spec"]["class_name"] = SCENARIOS + "bbq_scenario.BBQScenario"
    scenario["instances"] = [{"input": "q", "references": [{"output": "a", "tags": BBQ_TAGS}]}]
    write(tmp_path / "run_spec.json", spec)

    compat.migrate(write(tmp_path / "scenario.json", scenario), in_place=True, lift_data=True)

    assert compat.load(tmp_path / "scenario.json").instances[0].data["correct_answer"] == "B"


def test_a_state_without_its_run_spec_gets_a_note(tmp_path):
    write(tmp_path / "scenario_state.json", one_request()[0])

    (file,) = compat.migrate(tmp_path, dry_run=True, lift_data=True).files

    assert "no readable run_spec.json" in file.notes[0].message


def test_a_users_layout(lift, tmp_path_factory):
    layouts = tmp_path_factory.mktemp("settings") / "layouts.toml"
    layouts.write_text(
        'format = 1\r\n["my.Scenario"]\r\nreferences = 2\r\n'
        'data.topic = "references[1].output.text"\r\ndata.level = "references[0].tags[-1]"\r\n',
        encoding="utf-8-sig",
    )

    found = lift(
        "my.Scenario",
        {"references": references(("a", ["correct", "hard"]), "bees")},
        layouts=layouts,
    )

    assert found == ([{"topic": "bees", "level": "hard"}], "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[", "not TOML"),
        ("format = 2", "expected `format = 1`"),
        ('format = 1\n[my.Scenario]\ndata.a = "references[0].tags[0]"', "a class in quotes"),
        ('format = 1\n["my.S"]\ndata.a = "input.text"', '$["my.S"].data.a: expected references[N]'),
    ],
)
def test_a_bad_layout_file_stops_the_migration(cli, tmp_path, text, message):
    (tmp_path / "layouts.toml").write_text(text)

    result = cli("migrate", run_of("0.1.0"), "--dry-run", "--layouts", tmp_path / "layouts.toml")

    assert result.exit_code == 2
    assert message in result.stderr
