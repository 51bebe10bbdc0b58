"""The text that HELM's page is given for categories."""

from hypothesis import given, settings
from hypothesis import strategies as st

from compat.helm.page import headers


def test_headers_keep_their_start_and_the_part_that_differs():
    shared = "Questions about the history of "

    assert headers([f"{shared}Rome", f"{shared}Ghana", "short"]) == [
        "Question…ry of Rome",
        "Question…ry of Ghana",
        "short",
    ]


pieces = st.sampled_from(["x" * 27, "😀" * 14, "a", "b", " "])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(pieces, max_size=4).map("".join), unique=True, max_size=12))
def test_no_two_headers_look_the_same_on_the_page(categories):
    encoded = [header.encode("utf-16-le") for header in headers(categories)]

    cut = [units if len(units) <= 60 else units[:54] for units in encoded]
    seen = {tuple(units.decode("utf-16-le", "surrogatepass").split()) for units in cut}
    assert len(seen) == len(categories)
