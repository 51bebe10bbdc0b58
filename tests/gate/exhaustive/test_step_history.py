"""One change after another, each merged before the next."""

import pytest

from tests.gate.driver import read_toml, verdicts
from tests.gate.stats_fork import FUNCTION, UNDO


@pytest.mark.parametrize("baseline", ["git", "snapshot"])
def test_each_change_passes_by_appending_and_stays_green_after_its_merge(project, baseline):
    history = [
        ("split:", "part:", FUNCTION + UNDO),
        ("    count:", "    owner: str\n    count:", 'add = "Stat.owner"\nvalue = "nobody"'),
        ("owner:", "team:", 'rename = "Stat.owner"\nto = "team"'),
        ("team:", "owner:", 'rename = "Stat.team"\nto = "owner"'),
        ("    max: Optional[float] = None\n", "", 'remove = "Stat.max"'),
    ]
    for count, (old, new, _) in enumerate(history, 1):
        project.edit(old, new)
        project.steps(*(table for _, _, table in history[:count]))

        parsed = project.gate()

        assert [found["covered"] for found in parsed["findings"]] == [True]
        assert [step["in_baseline"] for step in parsed["steps"]] == [True] * (count - 1) + [False]
        project.merge(baseline)
    parsed = project.gate()
    assert (parsed["findings"], parsed["warnings"]) == ([], [])


def test_write_steps_appends_a_step_that_looks_like_a_merged_one(project):
    there, back = 'rename = "Stat.count"\nto = "size"', 'rename = "Stat.size"\nto = "count"'
    project.steps(there, back)
    project.merge("git")
    project.edit("count:", "total:")

    project.gate("--write-steps", "steps.toml")

    assert read_toml("steps.toml")["step"][2:] == [{"rename": "Stat.count", "to": "total"}]
    assert verdicts(project.gate()) == {("field-renamed", "Stat.count", "covered")}
