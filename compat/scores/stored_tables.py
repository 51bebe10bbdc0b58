from compat.scores.leaderboard_views import note_stored_differences as note_stored_differences  # MOVED
