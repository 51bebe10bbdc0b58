"""The shipped cases, and the scoring of wrong readers on them.

`compat.conform` starts a process for each reader and runs every case. That is too slow for hundreds
of readers, so these are scored in this process, and only up to their first failure.
"""

import json

from compat.check.suite.conform import faults_of, judge
from compat.check.suite.manifest import select
from compat.check.suite.readers import ask_function

__all__ = ["CASES", "VALID", "failing", "faults_of", "on_values"]

CASES = select()
# The smallest first, which are the quickest to judge.
VALID = sorted(select(skip="invalid"), key=lambda case: len(case.text))


def failing(round_trip, cases):
    """The ids of the cases that the reader fails, found one by one."""
    return (case.id for case in cases if judge(case, ask_function(round_trip, case)))


def on_values(change):
    """A reader that parses the text, and writes back what ``change`` makes of it."""
    return lambda text, file_name: json.dumps(change(json.loads(text)))
