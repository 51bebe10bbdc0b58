from compat.tables.query import _layouts_to_lift as layouts_to_lift  # MOVED
from compat.tables.rows import TableQuery as TableRequest  # MOVED
