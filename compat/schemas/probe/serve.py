"""Answers the gate's questions about the candidate, one line of JSON for each."""

import dataclasses
import enum
import inspect
import json
import os
import re
import sys
import traceback
import typing
from collections.abc import Mapping
from importlib import import_module, metadata
from pathlib import Path
from typing import Any
from unittest import mock

from . import helm_layout, isolation, source
from .classes import (
    Catalogue,
    has_fields,
    source_of_class,
    subclasses_with_fields,
    unhashable_fields,
)

_CATTRS_NOTE = re.compile(r"Structuring class (\S+) @ attribute (\w+)")


class Unusable(Exception):
    """The candidate cannot be checked at all. The gate exits with 2 and reports no finding."""


def main() -> None:
    """The first request has the arguments of ``Candidate``. Each later one names its method."""
    # Take the pipes away from the candidate, which may print or ask for input.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    candidate = None
    for line in requests:
        request = json.loads(line)
        try:
            if candidate is None:
                _isolate(request.pop("path"))
                candidate = Candidate(**request)
                reply = candidate.describe()
            else:
                reply = getattr(candidate, request.pop("method"))(**request)
        except BaseException as error:
            reply = {"failure": _describe_failure(error)}
        print(json.dumps(reply), file=replies, flush=True)


def _isolate(import_path: list[str]) -> None:
    # After `helm-compat enable`, every process would patch the HELM that is to be judged.
    sys.meta_path[:] = [
        finder for finder in sys.meta_path if type(finder).__module__ != "helm_compat_startup"
    ]
    sys.path[:0] = import_path
    isolation.go_offline()
    isolation.install_stand_ins()
    isolation.import_only_for_schema()


class Candidate:
    """The code under test: its schema, and what its reader and writers do with a file.

    ``file_types`` has the type of each run file, such as "list[Stat]". The code must come from one
    of ``folders``, if there are any. A field annotated with ``not_in_file`` is left out.
    """

    def __init__(
        self,
        roots: list[str],
        codec: str | None,
        folders: list[str],
        file_types: dict[str, str],
        not_in_file: str,
    ) -> None:
        self.file_types, self.folders, self.codec_module = file_types, folders, codec
        self.is_helm = all(root.startswith("helm.") for root in roots)
        self.catalogue = Catalogue(not_in_file)
        # By file name, or by class name for a root that names one class.
        self.hints: dict[str, Any] = {}
        self.codecs: dict[str, helm_layout.Codec | None] = {}
        for name, cls in self._root_classes(roots).items():
            is_list = file_types.get(name, "").startswith("list[")
            self.hints[name] = list[cls] if is_list else cls  # type: ignore[valid-type]
            if codec:
                self.codecs[name] = helm_layout.module_codec(codec)
            elif self.is_helm:
                self.codecs[name] = helm_layout.helm_codec(name, cls)
            else:
                self.codecs[name] = helm_layout.plain_codec()

    def _root_classes(self, roots: list[str]) -> dict[str, type]:
        found: dict[str, Any] = {}
        names = {
            file: re.sub(r"list\[|]", "", type_name) for file, type_name in self.file_types.items()
        }
        if not roots:
            self._import("helm")
            found = {file: helm_layout.find_class(name) for file, name in names.items()}
        for root in roots:
            module_name, _, name = root.partition(":")
            value = self._import(module_name)
            if not name:
                found |= {file: getattr(value, name, None) for file, name in names.items()}
                continue
            for part in name.split("."):
                value = getattr(value, part, None)
            if not (isinstance(value, type) and dataclasses.is_dataclass(value)):
                raise Unusable(f"{module_name} has no dataclass {name}")
            if found.setdefault(name, value) is not value:
                raise Unusable(f"two roots are named {name}; check them one at a time")
        classes = {name: cls for name, cls in found.items() if has_fields(cls)}
        if not classes:
            raise Unusable("it has none of the dataclasses of HELM's run files, such as RunSpec")
        return classes

    def _import(self, name: str) -> Any:
        module = import_module(name)
        place = Path(module.__file__ or next(iter(module.__path__)))
        if self.folders and not any(map(place.is_relative_to, self.folders)):
            raise Unusable(f"{name} is imported from {place}, outside the source folder")
        return module

    def describe(self) -> dict[str, Any]:
        """The snapshot's declarations, and what else the gate needs of the source."""
        catalogue, classes = self.catalogue, self.catalogue.by_name
        files = {
            name: {"type": catalogue.spell(self.hints[name]), "reader": codec and codec.reader}
            for name, codec in self.codecs.items()
        }
        perturbations = self._perturbations(classes.get("PerturbationDescription"))
        declared = source.declarations(helm_layout.package_folder()) if self.is_helm else []
        bases = [base for base in source.BASES if dataclasses.is_dataclass(classes.get(base))]
        unloadable = _import_subclasses(declared) if bases else {}
        schema = {
            "libraries": self._libraries(),
            "files": files,
            "perturbations": {name: catalogue.name(cls) for name, cls in perturbations.items()},
            "adapter_methods": sorted(self._adapter_methods(classes.get("AdapterSpec"))),
            "subclasses": {
                base: [
                    catalogue.name(cls)
                    for cls in subclasses_with_fields(classes[base])
                    if cls.__name__ not in unloadable
                ]
                for base in bases
            },
            "classes": catalogue.classes,
        }
        hashes_all = not self.is_helm and not self.hints.keys() & self.file_types.keys()
        for name, cls in classes.items():
            is_hashed = any(base.__name__ in helm_layout.HASHED for base in cls.__mro__)
            if (hashes_all or is_hashed) and dataclasses.is_dataclass(cls):
                catalogue.classes[name]["unhashable"] = unhashable_fields(cls)
        if "AdapterSpec" in classes and self.is_helm and (factory := helm_layout.adapter_factory()):
            code = inspect.unwrap(factory.get_adapter).__code__
            catalogue.locations["adapter_methods"] = code.co_filename, code.co_firstlineno
        trees = {
            cls.name: source.definition(cls.file, cls.name)
            for cls in declared
            if cls.name in unloadable
        }
        return {
            "schema": schema,
            "locations": catalogue.locations,
            "spec_classes": source.spec_classes(declared),
            "unloadable": unloadable,
            "annotated": {name: list(source.annotated_lines(tree)) for name, tree in trees.items()},
            "digests": self._digests() | {name: source.digest([trees[name]]) for name in trees},
        }

    def _digests(self) -> dict[str, str]:
        """Each begins with the digest of the class alone, which one that cannot load has too."""
        module = self.codec_module or ("helm.common.codec" if self.is_helm else None)
        codec = source.definition(source.module_file(module))
        sources = {name: list(source_of_class(cls)) for name, cls in self.catalogue.by_name.items()}
        return {
            name: source.digest(trees[:1]) + source.digest([codec, *trees[1:]])
            for name, trees in sources.items()
        }

    def _libraries(self) -> dict[str, str]:
        names = ("cattrs", "dacite") if self.is_helm else ()
        for name in names:
            if isolation.is_replaced(name):
                raise Unusable(f"its reader needs {name}, which is not installed in this Python")
        return {name: metadata.version(name) for name in names if name in sys.modules}

    def _perturbations(self, description: type | None) -> dict[str, type]:
        if description is None:
            return {}
        if self.is_helm:
            return dict(sorted(helm_layout.perturbations(description).items()))
        table = getattr(sys.modules[description.__module__], "DESCRIPTION_CLASSES", {})
        return dict(sorted(table.items()))

    def _adapter_methods(self, spec: type | None) -> set[str]:
        if spec is None:
            return set()
        if self.is_helm:
            return helm_layout.adapter_methods(spec)
        return set(getattr(sys.modules[spec.__module__], "BUILT_IN_METHODS", ()))

    def find(self, path: str) -> dict[str, bool]:
        """Whether HELM has this dotted name."""
        return {"found": self.is_helm and source.has_name(helm_layout.package_folder(), path)}

    def run(
        self, file: str, text: str, action: str | None, keys: list[Any], cls: str | None
    ) -> dict[str, Any]:
        """Read the text, apply the action to the object at `keys`, and write it all back.

        With `cls`, the text is one object of that class, and not a whole file.
        """
        codec = typing.cast(helm_layout.Codec, self.codecs[file])
        isolation.calls.clear()
        step = codec.reader
        try:
            # HELM refuses a file whose media is elsewhere, which says nothing about its schema.
            with mock.patch("os.path.exists", _exists_or_named_in(text)):
                value = codec.read(text, self.catalogue.by_name[cls] if cls else self.hints[file])
            written = {}
            if action == "attributes":
                written[action] = json.dumps(value, default=_attributes)
            elif action:
                step = action
                use = hash if action == "hash" else helm_layout.make_adapter
                use(_follow(value, keys))
            for step, write in codec.writers.items():
                written[step] = json.dumps(json.loads(write(value)))
        except Exception as error:
            if isolation.calls:
                needed = isolation.calls[0]
                raise Unusable(f"{step} needs {needed}, which is not installed") from error
            return {"crash": _describe_crash(error) | {"step": step}}
        return {"written": written}


def _import_subclasses(declared: list[source.Declaration]) -> dict[str, str]:
    """Import the typed inputs and the like. Returns those that fail, with the reason."""
    failures = {}
    for declaration in source.descendants(declared, source.BASES):
        try:
            if declaration.may_be_dataclass:
                cls = getattr(import_module(declaration.module), declaration.name, None)
                if dataclasses.is_dataclass(cls):
                    typing.get_type_hints(cls)
        except (Exception, SystemExit) as error:
            failures[declaration.name] = _describe_failure(error)
    return failures


def _exists_or_named_in(text: str, exists: Any = os.path.exists) -> Any:
    return lambda path: exists(path) or json.dumps(str(path)) in text


def _attributes(value: Any) -> Any:
    """What the reader put into an object, whatever the writers then make of it."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    return dict(value) if isinstance(value, Mapping) else str(value)


def _follow(value: Any, keys: list[Any]) -> Any:
    for key in keys:
        value = getattr(value, key) if dataclasses.is_dataclass(value) else value[key]
    return value


def _describe_crash(error: BaseException) -> dict[str, Any]:
    """The root cause, and the class or field at which it arose if the reader tells."""
    place = None
    while True:
        for note in getattr(error, "__notes__", ()):
            if found := _CATTRS_NOTE.search(note):
                place = ".".join(found.groups())
        # cattrs wraps the cause in one exception group for each level of the file.
        if not getattr(error, "exceptions", None):
            break
        if dataclasses.is_dataclass(cls := getattr(error, "cl", None)):
            place = getattr(cls, "__qualname__", place)
        error = getattr(error, "exceptions", [])[0]
    return {"error": f"{type(error).__name__}: {error}".removesuffix(": "), "place": place}


def _describe_failure(error: BaseException) -> str:
    """One line, with the last place in the candidate's own source."""
    if isinstance(error, Unusable):
        return str(error)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", __file__.removesuffix("serve.py")))
    ]
    has_place = frames and not isinstance(error, SyntaxError)
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if has_place else ""
    return f"{_describe_crash(error)['error']}{place}"
