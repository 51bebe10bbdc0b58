from compat.naming.values import NO_VALUE as NO_VALUE  # MOVED
from compat.naming.values import Label as Label  # MOVED
from compat.naming.values import differing_parts as differing_parts  # MOVED
from compat.naming.values import number_text as number_text  # MOVED
from compat.naming.values import value_labels as value_labels  # MOVED
