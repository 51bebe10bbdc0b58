"""The gate on a fork's steps."""

from pathlib import Path

import pytest

from tests.gate.driver import breaking, read_toml, verdicts
from tests.gate.stats_fork import FUNCTION, LOSES, SPLIT, UNDO
from tests.migrate.step_files import steps_file
from tests.support import write


@pytest.mark.parametrize(
    ("more", "there", "back", "is_covered"),
    [
        (UNDO, "value[::-1]", "value[::-1]", True),
        (LOSES, "value[:1]", "value", True),
        (UNDO, "value", "value.missing", False),
        ("", "value", "value", False),
        (UNDO, "value.removesuffix('-2024-05-13')", "value", False),
        # These give two results for one object, although the second is undone in one process.
        (LOSES, "str(next(numbers))", "value", False),
        (UNDO, "table.append(value) or str(table.index(value))", "table[int(value)]", False),
    ],
)
def test_a_function_needs_an_undo_or_a_declared_loss(project, more, there, back, is_covered):
    project.edit("split:", "part:")
    project.steps(FUNCTION + more, there=there, back=back)

    parsed = project.gate()

    (finding,) = [found for found in parsed["findings"] if found["path"] == SPLIT[1]]
    assert (parsed["ok"], finding["covered"]) == (is_covered, is_covered)
    assert bool(finding["advice"]) != is_covered
    if is_covered:
        assert parsed["steps"][0]["declared_losses"] == ([SPLIT[1]] if more == LOSES else [])


def test_a_wrong_undo_fails_with_the_smallest_object_and_both_values(project):
    project.edit("split:", "part:")
    project.steps(FUNCTION + UNDO, there="value.strip()")

    (finding,) = project.gate()["findings"]

    loss = finding["loss"]
    assert (finding["rule"], finding["path"], finding["breaking"]) == (*SPLIT, True)
    assert (loss["path"], loss["after"]) == ("$[0].name.split", loss["before"].strip())
    assert finding["witness"]["json"] == [{"name": {"name": "a2", "split": loss["before"]}}]


def test_a_function_that_only_adds_a_key_covers_a_required_field(project):
    project.edit("    count:", "    unit: str\n    count:")
    module = "def unit(stat):\n    return {'unit': stat['name']['name'][-2:]} | stat"
    steps_file(project.folder, 'function = "MODULE:unit"\non = "Stat"', module=module)

    assert verdicts(project.gate()) == {("required-field-added", "Stat.unit", "covered")}


def test_a_merged_step_may_not_take_a_new_field_for_an_old_one(project):
    project.edit("    max: Optional[float] = None\n", "")
    project.steps('remove = "Stat.max"')
    project.merge("snapshot")
    project.edit("    min:", "    max: Optional[float] = None\n    min:")

    assert breaking(project.gate()) == {("step-fails", "Stat.max")}


def test_swapped_renames_fail_until_they_are_corrected_or_accepted(project):
    project.edit(" min:", " minimum:")
    project.edit(" max:", " maximum:")
    rename = 'rename = "Stat.{}"\nto = "{}imum"'.format
    accept = '[[tool.helm-compat.gate.accept]]\nrule = "field-removed"\nreason = "Meant."\npath = '

    project.steps(rename("min", "min"), rename("max", "max"))
    corrected = project.gate()
    project.steps(rename("min", "max"), rename("max", "min"))
    swapped = project.gate()
    Path("pyproject.toml").write_text(f'{accept}"Stat.min"\n{accept}"Stat.max"')

    assert breaking(swapped) == {("field-removed", "Stat.min"), ("field-removed", "Stat.max")}
    assert (corrected["ok"], project.gate()["ok"]) == (True, True)


def test_swapped_moves_fail_until_they_are_corrected(project):
    bounds = "    min: Optional[float] = None\n    max: Optional[float] = None\n"
    project.edit(bounds, "    range: Optional[Range] = None\n")
    project.edit("class Stat:", f"class Range:\n{bounds}@dataclass\nclass Stat:")
    move = 'move = "Stat.{}"\nto = "range.{}"'.format

    project.steps(move("min", "max"), move("max", "min"))
    swapped = project.gate()
    project.steps(move("min", "min"), move("max", "max"))

    assert breaking(swapped) == {("field-removed", "Stat.min"), ("field-removed", "Stat.max")}
    assert project.gate()["ok"]


@pytest.mark.parametrize(("name", "is_covered"), [("max_ms", False), ("max_seconds", True)])
def test_a_rename_cannot_change_the_unit(project, name, is_covered):
    first = 'rename = "Stat.max"\nto = "max_s"'
    project.edit(" max:", " max_s:")
    project.steps(first)
    project.merge("snapshot")
    project.edit(" max_s:", f" {name}:")
    project.steps(first, f'rename = "Stat.max_s"\nto = "{name}"')

    assert breaking(project.gate()) == (set() if is_covered else {("field-renamed", "Stat.max_s")})


def test_a_new_unit_fails_until_its_factor_is_filled_in(project):
    project.edit(" max:", " max_ms:")
    draft = Path("steps.toml")

    project.gate("--write-steps", draft)
    unfilled, text = project.gate(), draft.read_text()
    table = text[text.index("# [[step]]") :].replace("# ", "").replace("...", "1000")
    draft.write_text(text + table)

    assert read_toml(draft)["step"] == [{"scale": "Stat.max", "by": 1000, "to": "max_ms"}]
    assert breaking(unfilled) == {("field-renamed", "Stat.max")}
    assert verdicts(project.gate()) == {("field-renamed", "Stat.max", "covered")}


@pytest.mark.parametrize(
    ("last", "tables", "said", "is_offered"),
    [
        ("test", [], "all 3,000 values", True),
        ("valid", [], '1 do not fit: "valid"', False),
        ("valid", ['map = "MetricName.split"\nvalues = { valid = "dev" }'], "all 3,000", True),
    ],
)
def test_every_stored_value_is_held_against_a_new_enum(project, last, tables, said, is_offered):
    project.edit("split: Optional[str]", "split: Optional[Literal['test', 'dev']]")
    stats = [{"name": {"name": "f1", "split": split}} for split in ["test"] * 2999 + [last]]
    write(Path("runs/v1/quiz/stats.json"), stats)
    if tables:
        project.steps(*tables)

    parsed = project.gate("--runs", "runs")

    (finding,) = parsed["findings"]
    assert breaking(parsed) == {("type-narrowed", "MetricName.split")}
    assert said in finding["advice"]
    assert ('rule = "type-narrowed"' in finding["advice"]) == is_offered


def test_a_function_that_prints_leaves_the_report_alone(project):
    project.edit("split:", "part:")
    project.steps(FUNCTION + UNDO, there="print('{') or value")

    assert project.gate()["ok"]
