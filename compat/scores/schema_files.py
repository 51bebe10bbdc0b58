"""Finding and reading HELM's leaderboard schema, which says what tables and columns there are."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from compat.codec import read_part
from compat.errors import CompatError, describe, in_file
from compat.model.leaderboard_schema import Schema
from compat.model.notes import Notes, some_of
from compat.records.spellings import require_same_content
from compat.runs.run import RunFolder
from compat.runs.walk import listed_folder, release_in
from compat.storage.decoding import open_text
from compat.storage.file_names import RELEASES_FOLDER
from compat.storage.json_stream import Part, read_json
from compat.storage.locations import (
    canonical,
    has_listings,
    is_on_disk,
    is_within,
    list_folder,
    look_up,
)
from compat.storage.urls import as_location, join, parent_of
from compat.values import MAX_DEPTH, TOO_DEEP, one_or_many

# HELM's largest schema has 100,000 characters and 5,000 values.
MOST_CHARACTERS = 5_000_000
MOST_VALUES = 500_000

# The other keys only describe things on HELM's pages.
_KEYS_FOR_TABLES = ("metrics", "perturbations", "metric_groups", "run_groups", "models")


def read_schema(path: str | os.PathLike[str]) -> Schema:
    """As in HELM, a file is YAML unless its name ends with ``.json``."""
    location = as_location(path)
    is_json = location.removesuffix(".gz").endswith(".json")
    with in_file(location):
        raw = read_json(location) if is_json else _read_yaml(location)
        if not isinstance(raw, dict) or not (raw.get("run_groups") and raw.get("metrics")):
            raise CompatError(
                "expected a HELM schema that lists `run_groups` and `metrics`. If HELM fills "
                "these in for you, use the schema.json that helm-summarize writes into the suite"
            )
        used = {key: raw[key] for key in _KEYS_FOR_TABLES if raw.get(key) is not None}
        schema: Schema = read_part(Part(used, Schema))
        return schema


def find_schema(root: object, runs: Iterable[RunFolder]) -> Schema | None:
    """The ``schema.json`` of the suite or release at ``root``, or else of the runs' suites.

    Where those have none, it is that of their releases, if these lie under ``root`` too.
    """
    if isinstance(root, (list, tuple)) and len(root) == 1:
        (root,) = root
    if isinstance(root, (str, os.PathLike)) and (own := schema_in(as_location(root))):
        return read_schema(own)
    # A path such as `.` does not show its parent.
    paths = (canonical(run.path) if is_on_disk(run.path) else run.path for run in runs)
    suites = dict.fromkeys(map(parent_of, paths))
    of_suites = list(filter(None, map(schema_in, suites)))
    files = of_suites or filter(None, map(schema_in, _releases_under(root, suites)))
    schemas = {file: read_schema(file) for file in files}
    if len({(*schema.run_groups, *schema.metric_groups) for schema in schemas.values()}) > 1:
        kind = "suite" if of_suites else "release"
        raise CompatError(
            f"the runs come from {kind}s with different schemas. Name one {kind}, or choose a "
            f"schema with --schema: {some_of(schemas)}"
        )
    return next(iter(schemas.values()), None)


def _releases_under(root: object, suites: Iterable[str]) -> Iterator[str]:
    """The releases that name one of the suites."""
    roots = [as_location(e) for e in one_or_many(root) if isinstance(e, (str, os.PathLike))]
    places = set(suites)
    for output in sorted({parent_of(parent_of(suite)) for suite in places}):
        folder = join(output, RELEASES_FOLDER)
        is_given = any(is_within(folder, join(given, "")) for given in roots)
        found = look_up(folder) if is_given and has_listings(folder) else None
        for entry in list_folder(folder) if found and found.kind == "folder" else ():
            release = entry.kind == "folder" and release_in(listed_folder(entry.location))
            if release and places.intersection(release.suites.values()):
                yield entry.location


def schema_for(
    root: object, runs: Iterable[RunFolder], path: str | os.PathLike[str] | None, notes: Notes
) -> Schema | None:
    """For work that can do without one: the schema at ``path``, or else the runs' own if usable."""
    if path is not None:
        return read_schema(path)
    try:
        return find_schema(root, runs)
    except CompatError as error:
        notes.add(f"no schema is used: {error}")
        return None


def schema_in(folder: str) -> str | None:
    """The folder's schema. Raises ``CompatError`` if it is there plain and gzipped, and differs."""
    places = (join(folder, name) for name in ("schema.json", "schema.json.gz"))
    if not has_listings(folder):
        try:
            return next(filter(look_up, places), None)
        except CompatError:
            return None  # Some web servers answer "forbidden" for a file that they do not have.
    found = list(filter(None, map(look_up, places)))
    if not found:
        return None
    require_same_content(found[0]._replace(other_spellings=tuple(found[1:])))
    return found[0].location


def _read_yaml(location: str) -> Any:
    import yaml

    text = ""
    with open_text(location) as file:
        while piece := file.read(1 << 20):
            text += piece
            if len(text) > MOST_CHARACTERS:
                raise CompatError(f"too long for a schema: over {MOST_CHARACTERS:,} characters")
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        _check_size(yaml.parse(text, loader))
        return _as_json(yaml.load(text, loader))
    except (AttributeError, LookupError, OverflowError, TypeError) as error:
        # PyYAML does not check that a value fits its tag, as in `!!bool x`.
        reason = f"a value does not fit its tag or type ({describe(str(error))})"
        raise CompatError(f"cannot be read as YAML: {reason}") from None
    except RecursionError:
        raise CompatError(TOO_DEEP) from None
    except (yaml.YAMLError, ValueError) as error:
        reason = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise CompatError(f"cannot be read as YAML: {reason}") from None


def _check_size(events: Iterable[Any]) -> None:
    """Deep nesting would crash the loader, and aliases can make a short file stand for billions."""
    import yaml

    count = 0
    # The anchor of each open list or mapping, and the count at its start.
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = MOST_VALUES  # An alias within its own anchor never ends.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MAX_DEPTH:
            raise CompatError(TOO_DEEP)
        if count > MOST_VALUES:
            raise CompatError(f"it has over {MOST_VALUES:,} values, with its aliases written out")


def _as_json(value: Any, depth: int = 0) -> Any:
    """YAML also has dates, such as a model's release date. They become text."""
    if depth > MAX_DEPTH:
        raise CompatError(TOO_DEEP)
    if isinstance(value, dict):
        return {str(key): _as_json(child, depth + 1) for key, child in value.items()}
    if isinstance(value, list):
        return [_as_json(child, depth + 1) for child in value]
    return value if value is None or isinstance(value, (str, int, float)) else str(value)
