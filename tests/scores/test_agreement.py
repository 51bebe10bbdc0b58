"""On any suite, every view of the scores gives the numbers that pandas gives from the frame."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from tests.report.pages import page_scores
from tests.scores.runs import TYPOS, cells, question, write_scores

TASKS = "x", "y"
# Each row of the tables, as its label, its model and its number of examples in the prompt.
ROWS = [
    ("a [max_train_instances: 0]", "a", 0),
    ("a [max_train_instances: 5]", "a", 5),
    ("b", "b", 5),
]


def draw_questions(random, size, trials, gaps):
    """The first is scored in every run, so that the models always share one."""
    questions = []
    for number in range(size):
        place = {
            "split": "valid" if number % 4 == 3 else "test",
            "sub_split": f"s{number % 3 // 2}",
        }
        for copy in (None, TYPOS) if number % 2 else (None,):
            for trial in range(trials):
                is_gap = number > 0 and random.random() < gaps
                score = None if is_gap else random.choice([0, 0.25, 1])
                failed = random.random() < gaps
                questions.append(
                    question(number, score, trial=trial, copy=copy, failed=failed, **place)
                )
    return questions


def write_suites(root, random):
    gaps, sizes = random.choice([0, 0.3]), {task: random.randint(2, 9) for task in TASKS}
    for task in TASKS:
        for _, model, shots in ROWS:
            for suite in random.choice([["v1"], ["v2"], ["v1", "v2"]]):
                size = sizes[task] + (random.randint(0, 2) if gaps else 0)
                questions = draw_questions(random, size, random.randint(1, 2), gaps)
                name = f"quiz:n={task},model={model},shots={shots}"
                options = {"task": task, "name": name, "max_train_instances": shots}
                write_scores(root / suite, model, questions, **options)


def instance_means(root):
    """For each task, a frame with a row for each instance and a column for each of ``ROWS``."""
    frame = compat.frame(root, "instances")
    frame = frame[frame.suite == frame.groupby("run").suite.transform("max")]
    frame = frame[(frame.split == "test") & frame.perturbation.isna()]
    labels = {f"model={model},shots={shots}": label for label, model, shots in ROWS}
    frame = frame.assign(row=frame.run.str.split(",", n=1).str[1].map(labels))
    return {
        task: own.pivot_table("stats.score", "instance_id", "row")
        for task, own in frame.groupby("task")
    }


@given(st.randoms(use_true_random=True))
@settings(max_examples=10, derandomize=True)
def test_all_views_agree(tmp_path_factory, random):
    root = tmp_path_factory.mktemp("suites")
    write_suites(root, random)
    expected = instance_means(root)
    options = {"metric": "score", "on_error": "raise"}

    by_task = cells(compat.summarize(root, **options))
    slices = compat.summarize(root, by="task", **options).slices
    on_test = compat.summarize(root, by="split", where="split=test", **options).slices
    ranks = compat.summarize(root, ranks=True, **options).ranks
    compat.report(root, root / "page.html", **options)
    page = page_scores(root / "page.html")

    assert len(slices) == len(ROWS) * len(TASKS)
    for found in slices:
        task = found.by["task"]
        scores = expected[task][found.model]
        title = task if (found.model, task) in by_task else f"{task} (test)"
        cell, shown = by_task[found.model, title], page["By task", "score", found.model, title]
        assert (shown["value"], shown["count"]) == (pytest.approx(found.mean), found.count)
        assert found.mean == cell["value"] == pytest.approx(scores.mean())
        assert found.count == cell["instances"] == scores.count()
        assert (found.unscored, found.failed) == (cell["unscored"], cell["failed"])
        assert (found.interval and list(found.interval)) == cell["interval"]

    for found in on_test:
        assert found.mean == pytest.approx(by_task[found.model, "Mean"]["value"])

    # Ranks and comparisons are paired, so they use the instances that their rows share.
    for rank in ranks:
        own = [scores[rank.model].mean() for scores in expected.values()]
        shared = [scores.dropna()[rank.model].mean() for scores in expected.values()]
        assert by_task[rank.model, "Mean"]["value"] == pytest.approx(sum(own) / 2)
        assert rank.score == pytest.approx(sum(shared) / 2)
        shown = page["Ranks", "score", rank.model, "All tasks"]
        assert (shown["value"], *shown["rank"]) == pytest.approx((rank.score, *rank.rank))

    five_shot = options | {"where": "max_train_instances=5"}
    paired = compat.compare(root, root, a_model="a", b_model="b", **five_shot)
    both = [scores[[ROWS[1][0], "b"]].dropna() for scores in expected.values()]
    assert [paired.mean_a, paired.mean_b] == pytest.approx(list(sum(s.mean() for s in both) / 2))
    assert paired.pairs == sum(map(len, both))
    (pair,) = compat.summarize(root, pairs=True, **five_shot).pairs
    sign = 1 if pair.model == "b" else -1
    assert sign * pair.difference == pytest.approx(paired.difference)
    assert sorted(sign * end for end in pair.interval) == pytest.approx(paired.interval)
