"""``from_file`` with ``answer=`` scores answers that exist, and asks no model."""

from dataclasses import replace

import pytest
from click.testing import CliRunner
from helm.benchmark.scenarios.scenario import Output, Reference

import compat
from compat import CompatError
from tests.helm import probes
from tests.helm.quiz import question, quiz
from tests.helm.test_perturbations import perturbed
from tests.support import main

ENTRY = "from_file:path=q.csv,input=q,reference=gold"
ROWS = 'q,gold,old,new,topic\nOne?,Paris,paris.,Paris,geo\nTwo?,4,," 4",sums\n'


@pytest.fixture(autouse=True)
def sheet(bench):
    (file := bench.folder / "q.csv").write_text(ROWS)
    return file


def run(bench, entry, **options):
    (spec,) = bench.specs(entry)
    bench.run(spec, **options)
    return compat.open_run(bench.suite / spec.name)


def means(stored_run):
    return {s.name.name: s.mean for s in stored_run.stats if s.name.perturbation is None}


def completions(stored_run):
    return [record.request_state.result.completions[0].text for record in stored_run.records()]


@pytest.mark.parametrize("model", ["my/system", "probe/one", "openai/gpt-4o-2024-08-06"])
def test_the_answers_are_scored_under_any_models_name_and_nothing_is_sent(bench, model):
    metrics = "metrics=exact_match+quasi_exact_match+tests.helm.probes.Length"

    stored = run(bench, f"{ENTRY},answer=old,model={model},{metrics},score_by.length=topic")

    assert probes.PROMPTS == []
    assert (stored.spec.adapter_spec.model, completions(stored)) == (model, ["paris.", ""])
    expected = {"exact_match": 0, "quasi_exact_match": 0.5, "length[data.topic=geo]": 6}
    assert means(stored).items() >= (expected | {"num_prompt_tokens": 0}).items()
    assert next(stored.records()).request_state.instance.data == {"new": "Paris", "topic": "geo"}


def test_a_real_model_of_the_same_name_is_still_asked(bench):
    stored = run(bench, f"{ENTRY},answer=new,model=probe/one", cache_instances=True)
    asked = run(bench, f"{ENTRY},model=probe/one", cache_instances=True)

    assert (completions(stored), completions(asked)) == (["Paris", " 4"], ["One?", "Two?"])
    assert "new" in next(asked.records()).request_state.instance.data


def test_two_columns_of_answers_are_one_task_and_have_a_row_each(bench):
    specs = bench.specs(*(f"{ENTRY},answer={column},model=my/system" for column in ("old", "new")))
    bench.run(*(replace(spec, groups=["first"]) for spec in specs))
    bench.summarize()

    assert specs[0].scenario_spec == specs[1].scenario_spec
    assert bench.rows() == {
        'my/system [args.answer: "old"]': [0],
        'my/system [args.answer: "new"]': [1],
    }


def test_a_sample_of_the_rows_gets_its_own_answers(bench, sheet):
    sheet.write_text("q,gold,said\n" + "".join(f"Q{n}?,{n},{n}\n" for n in range(20)))

    stored = run(bench, f"{ENTRY},answer=said,model=my/system,max_eval_instances=5")

    assert (len(completions(stored)), means(stored)["exact_match"]) == (5, 1)


def test_an_answer_names_a_choice_by_its_text_or_letter(bench, sheet):
    said = ["no", "C", "B", "yes", "perhaps"]
    sheet.write_text("q,gold,a,b,c,said\n" + "".join(f"Q?,no,yes,,no,{text}\n" for text in said))
    metrics = "metrics=exact_match+f1_score"

    stored = run(bench, f"{ENTRY},choices=a+b+c,answer=said,model=my/system,{metrics}")

    assert completions(stored) == said
    assert means(stored)["exact_match"] == means(stored)["f1_score"] == 2 / 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("", "as in model=my/system"),
        (",model=text", "as in model=my/system"),
        (",model=my/system,adapter=tests.helm.probes.Suffix", "adapter= could not change them"),
        (",model=my/system,data_augmentation=lower", "data_augmentation= could not change them"),
        (",model=my/system,model_deployment=probe/one", "model_deployment= could not"),
    ],
)
def test_what_would_need_a_model_is_refused(bench, settings, message):
    with pytest.raises(CompatError, match=message):
        bench.specs(f"{ENTRY},answer=new{settings}")


class TestExport:
    DATA = {"kind": "a", "nested": {"list": ["x", {"a.b": "y"}]}}  # noqa: RUF012

    def exported(self, bench, *specs, file="out.csv"):
        bench.run(*specs)
        result = CliRunner().invoke(main, ["export", str(bench.suite), "--out", file])
        assert result.exit_code == 0, result.output
        return f"from_file:path={file},input=input,model=my/system"

    def quiz(self, name="first", replies=("yes", "YES!", "=1+1", "-5"), **fields):
        return quiz(name, [question(reply, data=self.DATA) for reply in replies], **fields)

    @pytest.mark.parametrize("file", ["out.csv", "out.jsonl", "out.parquet"])
    def test_a_stored_run_is_scored_again_with_another_metric(self, bench, file):
        entry = self.exported(bench, self.quiz(), file=file)
        keys = "reference=references,answer=completion,id=instance_id,split=split"

        again = run(bench, f"{entry},{keys},metrics=exact_match+quasi_exact_match")

        first = compat.open_run(bench.suite / "first")
        assert completions(again) == completions(first) == ["yes", "YES!", "=1+1", "-5"]
        assert means(again)["exact_match"] == means(first)["exact_match"] == 0.25
        assert means(again)["quasi_exact_match"] == 0.5
        for before, after in zip(first.records(), again.records(), strict=True):
            assert after.request_state.instance == before.request_state.instance

    @pytest.mark.parametrize(
        ("column", "letter", "score"),
        [("completion", "B", 1), ("completion", "A", 0), ("mapped_output", "B", 1)],
    )
    def test_multiple_choice_is_scored_by_the_chosen_text(self, bench, column, letter, score):
        letters = self.quiz(replies=["?"], method="Letter", args={"letter": letter})
        entry = f"{self.exported(bench, letters)},reference=references"

        assert means(run(bench, f"{entry},answer={column}"))["exact_match"] == score

    def test_splits_and_tags_are_kept_without_being_named(self, bench):
        tagged = [Reference(Output("yes"), ["easy", "", "correct", "B"])]
        instances = [
            replace(question("yes", split="valid", sub_split="toxic"), references=tagged),
            question("no"),
        ]
        entry = self.exported(bench, quiz("first", instances))

        again = run(bench, f"{entry},reference=references,answer=completion")

        first = compat.open_run(bench.suite / "first")
        for before, after in zip(first.records(), again.records(), strict=True):
            assert after.request_state.instance == before.request_state.instance

    def test_a_column_without_any_answer_is_refused(self, bench):
        entry = self.exported(bench, self.quiz())

        with pytest.raises(CompatError, match="mapped_output is empty in every row"):
            bench.specs(f"{entry},reference=references,answer=mapped_output")

    def test_a_reference_that_is_a_wrong_answer_is_refused(self, bench):
        entry = self.exported(bench, self.quiz())

        with pytest.raises(CompatError, match="wrong answer in this row; use reference=references"):
            bench.specs(f"{entry},reference=references[0].text,answer=completion")
        again = run(bench, f"{entry},reference=references[1].text,answer=completion")
        assert means(again)["exact_match"] == 0.25

    @pytest.mark.parametrize(
        ("specs", "message"),
        [
            (lambda test: [test.quiz(), test.quiz("second")], "holds several runs"),
            (lambda test: [perturbed(test.quiz(), "de")], "--where perturbation="),
            (lambda test: [test.quiz(method="Calibrated")], "likelihood of a reference"),
            (lambda test: [test.quiz(replies=["[redacted]"])], "in place of the answer"),
        ],
    )
    def test_rows_that_are_not_one_runs_answers_are_refused(self, bench, specs, message):
        entry = self.exported(bench, *specs(self))

        with pytest.raises(CompatError, match=message):
            bench.specs(f"{entry},reference=references,answer=completion")
