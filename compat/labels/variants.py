from compat.naming.runs import Variant as Variant  # MOVED
from compat.naming.runs import divide_rows as divide_rows  # MOVED
from compat.naming.runs import labels as labels  # MOVED
