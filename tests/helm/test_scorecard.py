import pytest

from tests.helm.environments import REPOSITORY, STOCK


@pytest.mark.newest_only
def test_the_scorecard_is_current(tmp_path):
    STOCK.run_python("-m", "scripts.scorecard", tmp_path / "scorecard.md", cwd=REPOSITORY)

    made, shown = (
        (folder / "scorecard.md").read_text(encoding="utf-8")
        for folder in (tmp_path, REPOSITORY / "docs")
    )
    assert shown == made, "run python -m scripts.scorecard"
