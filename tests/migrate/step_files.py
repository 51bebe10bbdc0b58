"""Steps files for tests."""

import hashlib


def steps_file(folder, *tables, module="", head=""):
    """Save ``[[step]]`` tables. In them, MODULE stands for a module with the source ``module``."""
    # Python imports a name once, so each source has its own.
    name = f"steps_{hashlib.sha256(module.encode()).hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.py").write_text(module)
    text = "".join(f"\n[[step]]\n{table}\n" for table in tables).replace("MODULE", name)
    (folder / "steps.toml").write_text(f"format = 1\n{head}\n{text}")
    return folder / "steps.toml"


def function_step(folder, cls, *lines, more="", head=""):
    """A steps file with one function of ``node``, whose body is ``lines``."""
    module = "def step(node):\n" + "".join(f"    {line}\n" for line in (*lines, "return node"))
    table = f'function = "MODULE:step"\non = "{cls}"\n{more}'
    return steps_file(folder, table, module=module, head=head)
