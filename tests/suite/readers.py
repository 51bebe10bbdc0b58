"""Scoring a function in this process."""

import json

from compat.check.suite.conform import judge
from compat.check.suite.readers import ask_function


def failing(round_trip, cases):
    """The ids of the cases that the reader fails, found one by one."""
    return (case.id for case in cases if judge(case, ask_function(round_trip, case)))


def on_values(change):
    """A reader that parses the text, and writes back what ``change`` makes of it."""
    return lambda text, file_name: json.dumps(change(json.loads(text)))
