from compat.records.decode import state_json as state_json  # MOVED
