"""JSON paths as the reports write them."""


def grouped(keys):
    """The path with `[]` for each index, as in `$.request_states[].instance`."""
    return "$" + "".join("[]" if isinstance(key, int) else f".{key}" for key in keys)
