"""From a run's manifest back to its models.

A run may come from someone else. So it can neither send a key to another machine, nor have an
installed package called.
"""

import sys
from dataclasses import replace
from pathlib import Path

from sharder.benchmark.runs.manifest import RunManifest
from sharder.errors import SharderError
from sharder.models.addresses import is_this_machine
from sharder.models.base import Model
from sharder.models.prices import Price
from sharder.models.spec import (
    LOCAL,
    PYTHON,
    ModelLike,
    ModelSpec,
    name_of,
    resolved,
    transport_for,
)
from sharder.support.plugins import module_file


def as_in_run(model: ModelLike, manifest: RunManifest) -> ModelSpec | Model:
    """With all that the user has not said of the model filled in from the run."""
    spec, label = resolved(model), name_of(model)
    if isinstance(spec, Model) or label not in manifest.endpoints or spec.name.startswith(PYTHON):
        return spec
    name = manifest.model_names.get(label, label) if spec.name == label else spec.name
    price = Price(*manifest.prices[label]) if label in manifest.prices else None
    spec = replace(
        spec,
        name=name,
        label=label,
        params=spec.params or manifest.parameters.get(label, {}),
        price=spec.price or price,
        api=spec.api or manifest.apis.get(label),
    )
    if name.startswith(LOCAL):
        return spec
    if "://" in (address := manifest.endpoints[label] or ""):
        return _at_endpoint(spec, address, manifest.key_variables.get(label))
    if not _is_users_own(name):
        raise SharderError(
            f"{label} is Python code that is not found here. Name it with --assistant MODULE:NAME, "
            "or in Python pass it as a model."
        )
    return replace(spec, name=PYTHON + name)


def _at_endpoint(spec: ModelSpec, address: str, key_variable: str | None) -> ModelSpec:
    if spec.base_url:
        return spec
    is_usual, key = address == transport_for(spec).address, spec.api_key_env or key_variable
    if is_this_machine(address) or not key or (is_usual and spec.api_key_env):
        return replace(spec, base_url=None if is_usual else address, api_key_env=key)
    raise SharderError(
        f"A run alone cannot send a key to another machine. To reach {spec.label} as the run did, "
        f"add --base-url {address} --api-key-env {key}, or give it a label in sharder.toml."
    )


def _is_users_own(reference: str) -> bool:
    module, colon, _ = reference.partition(":")
    file = module_file(module.partition(".")[0]) if colon else None
    installed = (Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix))
    return bool(file and file.is_file() and not any(map(file.resolve().is_relative_to, installed)))
