from compat.records.states import PartialRequestState as PartialRequestState  # MOVED
