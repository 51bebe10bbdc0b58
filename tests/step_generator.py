"""Wrong and right steps for one field of HELM 0.5.16, with seeded fields and sizes.

Each case turns ``cls.old`` into ``cls.new``, of the type ``new_type``.
"""

import hashlib
import random
import textwrap
from typing import NamedTuple

FLOATS = [("RequestResult", "request_time"), ("Token", "logprob"), ("GeneratedOutput", "logprob")]
WHOLE = [("RequestResult", "request_datetime"), ("Request", "max_tokens")]
TEXTS = [("Request", "prompt"), ("Input", "text"), ("GeneratedOutput", "text")]
LISTS = [("Request", "stop_sequences"), ("Reference", "tags")]
FLAGS = [("RequestResult", "cached"), ("RequestState", "prompt_truncated")]
SPLIT = ("Instance", "split")
OPTIONAL = {"request_time", "request_datetime", "split"}
# A field, another key of its class, and a value that this key has in some objects only.
CONDITIONS = [
    (("RequestResult", "request_time"), "float", "cached", "true"),
    (("RequestResult", "request_datetime"), "int", "success", "true"),
    (("Request", "prompt"), "str", "echo_prompt", "false"),
    (("Request", "max_tokens"), "int", "num_completions", "1"),
]


class Case(NamedTuple):
    name: str
    # Of a wrong step: "condition", "cut", "collision", "reordering" or "unchecked".
    family: str
    toml: str
    # The source of the module that the steps import, if any.
    module: str
    cls: str
    old: str
    new: str
    new_type: str

    def write(self, folder):
        """Save the steps file and its module, and return the steps file."""
        # Python imports a name once, so each source has its own.
        module = f"steps_{hashlib.sha256(self.module.encode()).hexdigest()[:12]}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{module}.py").write_text(self.module)
        file = folder / "steps.toml"
        file.write_text(f"format = 1\n\n[[step]]\n{self.toml.replace('MODULE', module)}\n")
        return file


def wrong_steps(seed=0):
    """Steps that lose or leave behind some of the values that their field can hold."""
    pick, cases = random.Random(seed), []
    for field, new_type, key, value in CONDITIONS:
        toml = f"{_rename(field)}\nwhere = {{ {key} = {value} }}"
        cases.append(_case(f"where {key}", "condition", field, new_type, toml))
        test = f"node.get({key!r}) == {value.title()}"
        emptied = f"value if {test} else {new_type}()"
        cases.append(_function("condition", field, new_type, emptied, "value"))
    digits, length, items = pick.randint(1, 6), pick.randint(20, 200), pick.randint(1, 3)
    lines = "'\\n'.join(value)"
    for family, fields, new_type, expression, back in [
        ("cut", FLOATS, "float", f"round(value, {digits})", "value"),
        ("cut", FLOATS, "int", "int(value * 1000)", "value / 1000"),
        ("cut", FLOATS, "str", f"format(value, '.{digits}f')", "float(value)"),
        ("cut", FLOATS, "float", "max(-50.0, min(value, 50.0))", "value"),
        ("cut", WHOLE, "int", "value // 60", "value * 60"),
        ("cut", WHOLE, "int", "min(value, 4096)", "value"),
        ("cut", WHOLE, "int", "value * 1000", "value / 1000"),
        ("cut", TEXTS, "str", f"value[:{length}]", "value"),
        ("cut", TEXTS, "str", "value.strip()", "value"),
        ("cut", TEXTS, "list[str]", "value.splitlines()", lines),
        ("cut", TEXTS, "list[str]", f"value[:{length}].split('\\n')", lines),
        ("cut", LISTS, "list[str]", f"value[:{items}]", "value"),
        ("collision", TEXTS, "str", "value.lower()", "value"),
        ("collision", TEXTS, "str", "value.encode('ascii', 'ignore').decode()", "value"),
        ("collision", TEXTS, "list[str]", "value.split()", "' '.join(value)"),
        ("collision", FLOATS, "float", "abs(value)", "value"),
        ("collision", FLAGS, "bool", "False", "value"),
        ("collision", LISTS, "list[str]", "list(dict.fromkeys(value))", "value"),
        ("collision", [SPLIT], "str", "'test' if value == 'valid' else value", "value"),
        ("collision", LISTS, "str", "','.join(value)", "value.split(',')"),
        ("reordering", LISTS, "list[str]", "sorted(value)", "value"),
        ("reordering", LISTS, "list[str]", "sorted(value, key=len)", "value"),
    ]:
        cases.append(_function(family, pick.choice(fields), new_type, expression, back))
    cases.append(_function("unchecked", pick.choice(TEXTS), "str", "value"))
    for values in ('{ valid = "eval", test = "eval" }', '{ valid = "test" }'):
        toml = f'map = "Instance.split"\nvalues = {values}\n\n[[step]]\n{_rename(SPLIT)}'
        cases.append(_case(f"map {values}", "collision", SPLIT, "str", toml))
    return cases


def right_steps(seed=0):
    """Steps whose result tells every stored value of their field."""
    pick, cases = random.Random(seed), []
    typed = {"float": FLOATS, "int": WHOLE, "str": TEXTS, "list[str]": LISTS, "bool": FLAGS}
    for new_type, fields in typed.items():
        field = pick.choice(fields)
        cases.append(_case("rename", "right", field, new_type, _rename(field)))
    for new_type, option in (("list[str]", "list = true"), ("dict[str, str]", 'key = "text"')):
        field = pick.choice(TEXTS)
        toml = f'{_rename(field)}\n\n[[step]]\nwrap = "{field[0]}.{_new(field)}"\n{option}'
        cases.append(_case(f"wrap {option}", "right", field, new_type, toml))
    toml = f'map = "Instance.split"\nvalues = {{ valid = "dev" }}\n\n[[step]]\n{_rename(SPLIT)}'
    cases.append(_case("map", "right", SPLIT, "str", toml))
    for fields, new_type, expression, back in [
        (FLOATS[:1], "float", "value * 1000", "value / 1000"),
        (FLOATS, "float", "-value", "-value"),
        (FLOATS, "str", "json.dumps(value)", "json.loads(value)"),
        (WHOLE, "int", "value * 1000", "value // 1000"),
        (WHOLE, "str", "str(value)", "int(value)"),
        (WHOLE, "list[int]", "list(divmod(value, 60))", "value[0] * 60 + value[1]"),
        (TEXTS, "list[str]", "value.split('\\n')", "'\\n'.join(value)"),
        (TEXTS, "list[str]", "[value[:20], value[20:]]", "''.join(value)"),
        (TEXTS, "str", "'> ' + value", "value[2:]"),
        (TEXTS, "dict[str, str]", "{'role': 'user', 'content': value}", "value['content']"),
        (LISTS, "str", "json.dumps(value)", "json.loads(value)"),
        (LISTS, "list[str]", "['#' + item for item in value]", "[item[1:] for item in value]"),
        (LISTS, "list[dict[str, str]]", "[{'v': v} for v in value]", "[v['v'] for v in value]"),
        (FLAGS, "bool", "not value", "not value"),
        (FLAGS, "str", "'yes' if value else 'no'", "value == 'yes'"),
    ]:
        cases.append(_function("right", pick.choice(fields), new_type, expression, back))
    for kind, fields, new_type, option in [
        ("scale", FLOATS, "float", "by = 1000"),
        ("scale", WHOLE, "float", "by = 0.001"),
        ("split", TEXTS, "list[str]", 'separator = "\\n"'),
    ]:
        field = pick.choice(fields)
        toml = f"{_rename(field).replace('rename', kind)}\n{option}"
        cases.append(_case(f"{kind} {option}", "right", field, new_type, toml))
    cases.append(_function("right", pick.choice(LISTS), "list[str]", "value[::-1]", "value[::-1]"))
    return cases


def _new(field):
    return f"new_{field[1]}"


def _rename(field):
    return f'rename = "{".".join(field)}"\nto = "{_new(field)}"'


def _case(name, family, field, new_type, toml, module=""):
    new_type += " | None" if field[1] in OPTIONAL else ""
    return Case(f"{'.'.join(field)}: {name}", family, toml, module, *field, _new(field), new_type)


def _function(family, field, new_type, expression, back=None):
    def source(name, old, new, expression):
        return textwrap.dedent(f"""
            def {name}(node):
                if {old!r} in node:
                    value = node.pop({old!r})
                    node[{new!r}] = None if value is None else ({expression})
                return node
            """)

    module = "import json\n" + source("forward", field[1], _new(field), expression)
    toml, name = f'function = "MODULE:forward"\non = "{field[0]}"', expression
    if back:
        module += source("back", _new(field), field[1], back)
        toml, name = f'{toml}\nundo = "MODULE:back"', f"{name}, with undo"
    return _case(name, family, field, new_type, toml, module)
