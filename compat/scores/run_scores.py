from compat.scores.leaderboard_cells import Board as Board  # MOVED
from compat.scores.leaderboard_cells import ScoredRun as ScoredRun  # MOVED
from compat.scores.leaderboard_cells import pooled_mean as pooled_mean  # MOVED
from compat.scores.leaderboards import scored_runs as scored_runs  # MOVED

CUT_OFF = "finish_reason_length"  # MOVED: goes with scores/request_counts.py
