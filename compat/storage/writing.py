from compat.storage.json_stream import LongList as LongList  # MOVED
from compat.storage.json_stream import indented as indented  # MOVED
from compat.storage.json_stream import pieces as pieces  # MOVED
