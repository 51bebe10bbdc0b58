"""The examples of docs/paper.md run, and give the right numbers."""

import re

import pytest
import statsmodels.api as sm

import compat
from tests.paper.manual import blocks, follow, shell


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    follow(folder)
    return folder


def test_the_page_shows_what_is_printed(folder):
    command, printed = blocks("console")[0].removeprefix("$ ").split("\n", 1)

    assert shell(command, folder).startswith(printed.removesuffix("...\n"))
    assert (folder / "labels.csv").read_text().startswith(blocks("csv")[0])


def test_the_table_has_the_clustered_intervals_of_statsmodels(folder):
    records = compat.frame(folder / "runs", labels=folder / "labels.csv")
    pairs = zip(records["references[0].text"], records["completion"], strict=True)
    records["score"] = [100.0 * (reference in completion) for reference, completion in pairs]
    lines = (folder / "table.tex").read_text().splitlines()

    for model, of_model in records.groupby("model"):
        expected = []
        for _, rows in of_model.groupby("labels.level"):
            clusters = {"groups": rows["data.passage"].to_numpy(int)}
            regression = sm.OLS(rows["score"].to_numpy(), [1.0] * len(rows))
            fit = regression.fit(cov_type="cluster", cov_kwds=clusters, use_t=True)
            expected += fit.params[0], *fit.conf_int()[0]
        (line,) = (line for line in lines if line.startswith(model))
        printed = list(map(float, re.findall(r"\d+\.\d", line)))
        assert printed == pytest.approx(expected, abs=0.051)


def test_the_python_example(folder):
    (folder / "example.py").write_text(blocks("python")[1])

    assert re.search(r"lab/large +hard +0\.750", shell("python example.py", folder))
