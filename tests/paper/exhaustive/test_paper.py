"""The page on papers ends in a PDF, and a real leaderboard's tables fit it."""

from tests.paper.latex import compiled
from tests.paper.manual import blocks, follow
from tests.paper.test_leaderboard_views import SCHEMA
from tests.scores.suites import stat, write_json, write_run


def test_the_manual_ends_in_a_compiled_table(tmp_path):
    table = follow(tmp_path)
    preamble, _, body = blocks("latex")[0].partition(r"\begin{document}")

    assert preamble.split() == [r"\documentclass{article}", r"\usepackage{booktabs}"]
    assert compiled(tmp_path, body.replace(r"\end{document}", "")) == []
    assert "data.passage" in table


def test_a_leaderboard_with_long_names_is_one_table_that_fits(tmp_path, cli):
    titles = ["HarmfulQuiz", "SimpleSafetyChecks", "QA", "Adversarial Red Team", "XYTest"]
    leaves = [SCHEMA["run_groups"][1] | {"name": title, "display_name": title} for title in titles]
    groups = [{"name": "all", "subgroups": titles}, *leaves]
    write_json(tmp_path / "v1" / "schema.json", SCHEMA | {"run_groups": groups})
    for title in titles:
        for number in range(12):
            model = f"laboratory/assistant-3-5-medium-202406{number:02}"
            write_run(tmp_path / "v1", title + model, [stat("judged", number / 12)], model, [title])

    latex = cli("summarize", tmp_path / "v1", "--group", "all", "--format", "latex").stdout

    assert latex.count(r"\begin{table}") == 1
    assert compiled(tmp_path, latex) == []
