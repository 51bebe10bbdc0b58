import dataclasses
import json

import cattrs
from cattrs.gen import make_dict_structure_fn
from helm.benchmark.augmentations import perturbations

converter = cattrs.Converter()
# Like HELM's, this table lacks "style".
TABLE = {"typos": perturbations.Typos.Description}


def read_description(raw, base):
    cls = TABLE.get(raw["name"], base)
    return make_dict_structure_fn(cls, converter)(raw, cls)


converter.register_structure_hook(perturbations.PerturbationDescription, read_description)


def from_json(text, cls):
    return converter.structure(json.loads(text), cls)


def to_json(value):
    return json.dumps(value, default=dataclasses.asdict)
