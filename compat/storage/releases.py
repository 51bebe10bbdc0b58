from compat.runs.layout import Release as Release  # MOVED
from compat.runs.layout import release_in as release_in  # MOVED
