"""The code under test: its schema, and what its reader and writers do with a file."""

import dataclasses
import enum
import json
import os
import re
import sys
import typing
from collections.abc import Mapping
from importlib import import_module, metadata
from pathlib import Path
from typing import Any
from unittest import mock

from . import codecs, declarations, digests, helm_layout, stand_ins
from .classes import Catalogue, locate_function, unhashable_fields
from .crashes import Unusable, describe_crash
from .hints import has_fields, spell


class Candidate:
    def __init__(
        self, roots: list[str], codec: str | None, folders: list[str], file_types: dict[str, str]
    ) -> None:
        # The type of each run file, such as "RunSpec" or "list[Stat]".
        self.file_types = file_types
        self.folders = folders
        self.codec_module = codec
        self.is_helm = all(root.startswith("helm.") for root in roots)
        # By file name, or by class name for a root that names one class.
        self.hints: dict[str, Any] = {}
        self.classes: dict[str, type] = {}
        self.codecs: dict[str, codecs.Codec | None] = {}
        for name, cls in self._root_classes(roots).items():
            is_list = file_types.get(name, "").startswith("list[")
            self.hints[name] = list[cls] if is_list else cls  # type: ignore[valid-type]
            if codec:
                self.codecs[name] = codecs.from_module(codec)
            else:
                own = self.is_helm
                self.codecs[name] = helm_layout.codec_for(name, cls) if own else codecs.plain()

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

    def describe(self, not_in_file: str) -> dict[str, Any]:
        catalogue = Catalogue(not_in_file)
        files = {
            name: {"type": spell(hint, catalogue.name), "reader": codec.reader if codec else None}
            for name, hint in self.hints.items()
            for codec in [self.codecs[name]]
        }
        known = {name: cls for cls, name in catalogue.names.items()}
        perturbations = self._perturbations(known.get("PerturbationDescription"))
        declared = declarations.declarations(helm_layout.package_folder()) if self.is_helm else []
        unloadable = (
            declarations.import_subclasses(declared) if known.keys() & declarations.BASES else {}
        )
        schema = {
            "libraries": self._libraries(),
            "files": files,
            "perturbations": {name: catalogue.name(cls) for name, cls in perturbations.items()},
            "adapter_methods": sorted(self._adapter_methods(known.get("AdapterSpec"))),
            "subclasses": {
                base: [
                    catalogue.name(cls)
                    for cls in declarations.with_own_fields(known[base])
                    if cls.__name__ not in unloadable
                ]
                for base in declarations.BASES
                if dataclasses.is_dataclass(known.get(base))
            },
            "classes": catalogue.classes,
        }
        hashes_all = not self.is_helm and not self.hints.keys() & self.file_types.keys()
        for cls, name in catalogue.names.items():
            is_hashed = hashes_all or any(
                base.__name__ in helm_layout.HASHED for base in cls.__mro__
            )
            if is_hashed and dataclasses.is_dataclass(cls):
                catalogue.classes[name]["unhashable"] = unhashable_fields(cls)
        if "AdapterSpec" in known and self.is_helm and (factory := helm_layout.adapter_factory()):
            catalogue.locations["adapter_methods"] = locate_function(factory.get_adapter)
        self.classes = {name: cls for cls, name in catalogue.names.items()}
        unloaded = {
            declaration.name: digests.definition(declaration.file, declaration.name)
            for declaration in declared
            if declaration.name in unloadable
        }
        return {
            "annotated": {name: list(digests.annotated_lines(n)) for name, n in unloaded.items()},
            "digests": self._digests()
            | {name: digests.digest([n]) for name, n in unloaded.items()},
            "schema": schema,
            "locations": catalogue.locations,
            "package": str(helm_layout.package_folder()) if self.is_helm else None,
            "spec_classes": declarations.spec_classes(declared),
            "unloadable": unloadable,
        }

    def _digests(self) -> dict[str, str]:
        """Each begins with the digest of the class alone, which one that cannot load has too."""
        module = self.codec_module or ("helm.common.codec" if self.is_helm else None)
        codec = digests.definition(digests.module_file(module))
        sources = {name: list(digests.source_of_class(cls)) for name, cls in self.classes.items()}
        return {
            name: digests.digest(nodes[:1]) + digests.digest([codec, *nodes[1:]])
            for name, nodes in sources.items()
        }

    def _libraries(self) -> dict[str, str]:
        names = ("cattrs", "dacite") if self.is_helm else ()
        for name in names:
            if stand_ins.is_replaced(name):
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

    def run(
        self, file: str, text: str, action: str | None, keys: list[Any], cls: str | None
    ) -> dict[str, Any]:
        """Read the text, apply the action to the object at `keys`, and write it all back.

        With `cls`, the text is one object of that class, and not a whole file.
        """
        codec = typing.cast(codecs.Codec, self.codecs[file])
        stand_ins.calls.clear()
        step = codec.reader
        try:
            # HELM refuses a file whose media is elsewhere, which says nothing about its schema.
            with mock.patch("os.path.exists", _exists_or_named_in(text)):
                value = codec.read(text, self.classes[cls] if cls else self.hints[file])
            written = {}
            if action == "attributes":
                written[action] = json.dumps(value, default=_attributes)
            elif action:
                step = action
                _ACTIONS[action](_follow(value, keys))
            for step, write in codec.writers.items():
                written[step] = json.dumps(json.loads(write(value)))
        except Exception as error:
            if stand_ins.calls:
                raise Unusable(
                    f"{step} needs {stand_ins.calls[0]}, which is not installed"
                ) from error
            return {"crash": describe_crash(error) | {"step": step}}
        return {"written": written}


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


_ACTIONS: dict[str, Any] = {"hash": hash, "AdapterFactory": helm_layout.make_adapter}
