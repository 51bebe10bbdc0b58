from compat.naming.values import digest as digest  # MOVED
from compat.naming.values import excerpts as excerpts  # MOVED
