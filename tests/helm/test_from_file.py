"""The run entry ``from_file``, in real runs."""

from dataclasses import replace

import pytest

import compat
from compat import CompatError
from tests.helm import probes
from tests.helm.remake_fixtures import FIXTURES

ROWS = "id,q,a,team\n007,Say yes,yes,app\n8,Say no,yes,web\n"
ENTRY = "from_file:path=tickets.csv,input=q,reference=a,model=probe/one"


@pytest.fixture
def tickets(bench):
    (file := bench.folder / "tickets.csv").write_text(ROWS)
    return file


def instances(bench, spec):
    return [s["instance"] for s in bench.read(spec.name, "scenario_state.json")["request_states"]]


@pytest.mark.usefixtures("tickets")
def test_a_file_is_run_and_scored_by_its_other_columns(bench):
    (spec,) = bench.specs(f"{ENTRY},id=id,score_by.exact_match=team")
    bench.run(spec)

    assert probes.PROMPTS == ["Say yes\n", "Say no\n"]
    assert [(raw["id"], raw["data"]) for raw in instances(bench, spec)] == [
        ("007", {"team": "app"}),
        ("8", {"team": "web"}),
    ]
    assert bench.stat(spec.name, "exact_match")["mean"] == 0.5
    assert bench.stat(spec.name, "exact_match[data.team=app]")["mean"] == 1
    assert spec.groups == ["tickets"]


def test_choices_examples_metrics_and_an_adapter_with_args(bench, tickets):
    tickets.write_text("q,a,x,y,part\nOne?,A,p,q,train\nTwo?,B,r,s,test\n")
    keys = "choices=x+y,split=part,metrics=quasi_exact_match,max_tokens=2"

    specs = bench.specs(f"{ENTRY},{keys},adapter=tests.helm.probes.Letter,args.letter=A+B")
    bench.run(*specs)

    assert probes.PROMPTS[1] == "One?\nA. p\nB. q\nAnswer: A\n\nTwo?\nA. r\nB. s\nAnswer: B"
    assert [bench.stat(spec.name, "quasi_exact_match")["mean"] for spec in specs] == [0, 1]
    assert specs[0].adapter_spec.max_tokens == 2


@pytest.mark.parametrize("folders", ["", "a/../../../{}/"])
def test_an_edited_file_is_another_task_and_is_not_served_from_the_cache(bench, tickets, folders):
    (bench.folder / "a").mkdir()
    entry = ENTRY.replace("path=", "path=" + folders.format("/".join(bench.folder.parts[-2:])))
    specs = []
    for rows in (ROWS, ROWS.replace("Say no", "Now yes")):
        tickets.write_text(rows)
        specs += bench.specs(entry)
        bench.run(specs[-1], cache_instances=True, skip_completed_runs=True)

    assert instances(bench, specs[1])[1]["input"]["text"] == "Now yes"
    assert len(list(bench.folder.rglob("input_instances.json"))) == (0 if folders else 2)
    before, after = (compat.open_run(bench.suite / spec.name) for spec in specs)
    with pytest.raises(CompatError, match="no task in common"):
        compat.compare([before], [after, compat.open_run(FIXTURES / "two_turns")], "exact_match")


def test_two_versions_of_a_file_never_share_a_cell(bench, tickets):
    for rows in (ROWS, ROWS.replace("Say no,yes", "Say no,no")):
        tickets.write_text(rows)
        bench.run(*(replace(spec, groups=["first"]) for spec in bench.specs(ENTRY)))

    bench.summarize()

    assert sorted(bench.rows().values()) == [[0.5], [1]]


@pytest.mark.usefixtures("tickets")
def test_instructions_go_before_each_question_and_a_sweep_of_them_is_not_averaged(bench):
    (bench.folder / "long.txt").write_text("Take your time.\n")

    specs = bench.specs(f'{ENTRY},instructions="Be brief, please."+@long.txt,id=id')
    bench.run(*(replace(spec, groups=["first"]) for spec in specs))
    bench.summarize()

    assert probes.PROMPTS[::2] == ["Be brief, please.\nSay yes\n", "Take your time.\n\nSay yes\n"]
    assert len(bench.rows()) == 2


@pytest.mark.parametrize("mark", ["comma", ",", '","'])
def test_decimal_says_how_numbers_are_written(bench, tickets, mark):
    tickets.write_text("q;a;amount\nSay yes;yes;1.000\n")

    (spec,) = bench.specs(f"{ENTRY},decimal={mark},numbers=amount")
    bench.run(spec)

    assert instances(bench, spec)[0]["data"] == {"amount": 1000}


def test_a_file_that_changes_before_its_run_starts_is_refused(bench, tickets):
    specs = bench.specs(ENTRY)
    tickets.write_text(ROWS + "9,Say more,more,app\n")

    with pytest.raises(CompatError, match=r"tickets\.csv: the file has changed"):
        bench.run(*specs)


@pytest.mark.usefixtures("tickets")
def test_a_file_without_answers_runs_with_a_warning(bench, warnings):
    bench.run(*bench.specs("from_file:path=tickets.csv,input=q,model=probe/one"))

    assert len(probes.PROMPTS) == 2
    assert "answers will not be scored" in warnings[0]


@pytest.mark.usefixtures("tickets")
@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (ENTRY.replace("tickets", "absent"), "absent.csv: no such file"),
        (f"{ENTRY},id=ID", "tickets.csv: id=ID names no column; the columns are id, q, a, team"),
        (ENTRY.replace("input", "inptu"), "no key 'inptu'.*did you mean input"),
        ("from_file:path=tickets.csv,model=probe/one", "missing a required argument: 'input'"),
        (ENTRY.replace("reference=a", "choices=a+team"), "choices= needs reference="),
        (f"{ENTRY},max_tokens=0", "max_tokens is 0"),
        (f"{ENTRY},metrics=exact_mtch", "no score 'exact_mtch'"),
        (f"{ENTRY},decimal=german", "expected decimal=point or decimal=comma"),
        (f"{ENTRY},metrics=tests.helm.probes.Unready", "cannot be built: no word list"),
        (ENTRY.replace("from_file", "from_fil"), "did you mean from_file"),
    ],
)
def test_a_mistake_stops_every_run_before_any_request(bench, entry, message):
    with pytest.raises(CompatError, match=message):
        bench.run(*bench.specs(ENTRY, entry))

    assert probes.PROMPTS == []
