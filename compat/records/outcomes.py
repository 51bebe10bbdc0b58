from compat.records.answers import PROBLEMS as PROBLEMS  # MOVED
from compat.records.answers import problem_of as problem_of  # MOVED


def count_problems(run):  # MOVED: goes with scores/request_counts.py
    from collections import Counter

    from compat.records.states import state_views

    return Counter(map(problem_of, state_views(run)))
