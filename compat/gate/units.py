"""The units that the name of a field mentions."""

import re

# Each line has the spellings of one unit in a field's name.
_UNITS = {
    word: line.split()[0]
    for line in (
        "ns nanos nanoseconds",
        "us usec micros microseconds",
        "ms msec msecs millis millisec millisecond milliseconds",
        "s sec secs second seconds",
        "min mins minute minutes",
        "h hr hrs hour hours",
        "day days",
        "bit bits",
        "nats",
        "byte bytes",
        "kb kilobytes",
        "mb megabytes",
        "gb gigabytes",
        "kib",
        "mib",
        "gib",
        "pct percent percentage",
        "fraction",
        "thousands",
        "millions",
        "usd dollar dollars",
        "cent cents",
        "eur euro euros",
        "joules",
        "wh",
        "kwh",
        "kg",
    )
    for word in line.split()
}


def units_in(name: str) -> set[str]:
    """The units among the words of a name, each in its first spelling."""
    words = map(str.lower, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name))
    return {_UNITS[word] for word in words if word in _UNITS}
