"""Derive compat/steps/deployments.json: python -m scripts.deployments

Before 0.4.0 one name stood for a model and for its host. The table holds the names whose
deployment the registry of 0.4.0 settles, and leaves every other name out.
"""

import json
import runpy

import yaml

from scripts.published import RELEASES, REPOSITORY, release

TABLE = REPOSITORY / "compat" / "steps" / "deployments.json"


def old_model_names() -> set[str]:
    return {
        model.name
        for version in RELEASES[: RELEASES.index("0.4.0")]
        for model in runpy.run_path(str(release(version) / "helm/proxy/models.py"))["ALL_MODELS"]
    }


def models_by_deployment() -> dict[str, str]:
    registry = yaml.safe_load(
        (release("0.4.0") / "helm/config/model_deployments.yaml").read_bytes()
    )
    return {
        entry["name"]: entry.get("model_name") or entry["name"]
        for entry in registry["model_deployments"]
    }


def derive() -> dict[str, dict[str, str]]:
    models = models_by_deployment()
    table = {}
    for name in sorted(old_model_names()):
        hosts = [name] if name in models else [host for host in models if models[host] == name]
        if len(hosts) == 1:
            table[name] = {"deployment": hosts[0], "model": models[hosts[0]]}
    return table


if __name__ == "__main__":
    TABLE.write_text(json.dumps(derive(), indent=2) + "\n", encoding="utf-8", newline="\n")
