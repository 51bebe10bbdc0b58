from compat.storage.json_stream import Document as Document  # MOVED
from compat.storage.json_stream import Part as Part  # MOVED
from compat.storage.json_stream import open_document as open_document  # MOVED
from compat.storage.json_stream import read_json as read_json  # MOVED
from compat.storage.json_stream import stored_parts as stored_parts  # MOVED
