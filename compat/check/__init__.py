"""Round trips through both converters, and reports of what differs."""
