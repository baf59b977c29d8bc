"""The models of a run. Each label stands for one model with one set of parameters, for good."""

import copy
import json
import logging
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Self

from sharder.benchmark.runs.folder import Run
from sharder.benchmark.runs.manifest import RunManifest
from sharder.errors import SharderError
from sharder.models.base import REPLY_TOKENS, Limit, Model
from sharder.models.spec import (
    PYTHON,
    ModelLike,
    api_of,
    chosen_limit,
    name_of,
    resolved,
    spec_of,
    transport_for,
    with_api,
)
from sharder.models.transports.function import CODE_ADDRESS
from sharder.models.watch import in_role
from sharder.records import Json
from sharder.store.files import sha256
from sharder.support.plugins import module_file

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Labels:
    assistants: dict[str, ModelLike]
    helpers: dict[str, ModelLike]
    """The user model and the judge. Like the assistants, by label."""
    limits: dict[str, int]
    """Of the assistants whose token limit the user chose."""
    same_models: bool = False
    """The user has said that a model at another address is the same model."""

    @classmethod
    def of(
        cls,
        assistants: Sequence[ModelLike],
        helpers: Sequence[ModelLike | None],
        limit: int | None,
        same_models: bool = False,
    ) -> Self:
        """`limit` is the token limit for all assistants, if one was given."""
        labelled: dict[str, ModelLike] = {}
        for model in map(resolved, assistants):
            if labelled.setdefault(label := name_of(model), model) != model:
                raise SharderError(
                    f"Two different models are called {label}. Give each a label, or give a "
                    "function a name with FunctionModel(f, NAME)."
                )
            if (own := spec_of(model).max_tokens) and limit and own != limit:
                log.warning("--max-tokens %d replaces the max_tokens of %s.", limit, label)
        limits = {label: n for label, m in labelled.items() if (n := chosen_limit(m, limit))}
        others = {name_of(model): model for model in helpers if model}
        return cls(labelled, others, limits, same_models)

    @cached_property
    def addresses(self) -> dict[str, str | None]:
        models = self.helpers | self.assistants
        return {label: transport_for(model).address for label, model in models.items()}

    def settings(self, manifest: RunManifest | None = None) -> dict[str, Json]:
        """What each label stands for. A helper that shares an assistant's has no record."""
        taken = manifest.assistants if manifest else ()
        helpers = {label: model for label, model in self.helpers.items() if label not in taken}
        return {
            label: _settings(spec.name.removeprefix(PYTHON), spec.params, self.limits.get(label))
            for label, model in (helpers | self.assistants).items()
            for spec in [spec_of(model)]
        }

    def clash(self, run: Run, manifest: RunManifest) -> str | None:
        """How the run's conversations would mix two models under one label, if they would."""
        if manifest.imported and self.assistants:
            return "the conversations were imported"
        for label, model in self.assistants.items():
            began, named = manifest.apis.get(label), spec_of(model).api
            if began and named and began != named and run.has_scores(label):
                return f"{label} had the {began} API, and now has {named}"
        for label, now in self.settings(manifest).items():
            if label not in manifest.endpoints:
                continue
            name, params = (
                manifest.model_names.get(label, label),
                manifest.parameters.get(label, {}),
            )
            then = _settings(name, params, self._limit_to_keep(label, manifest))
            has_moved = self._has_moved(label, manifest) and not self.same_models
            if then == now and not has_moved:
                continue
            has_scores = run.has_scores(label if label in self.assistants else None)
            if then != now and has_scores:
                changed = [key for key in now if now[key] != then[key]]
                return f"{label} had {_shown(then, changed)}, and now has {_shown(now, changed)}"
            # An address is no part of a request's key, so even a stored reply would be passed off.
            roles = ("assistant", "user", "judge")
            if has_moved and (
                has_scores or any(in_role(label, r) in manifest.served for r in roles)
            ):
                return (
                    f"{label} was {manifest.endpoints[label]}, and is now {self.addresses[label]}"
                )
        return None

    def _limit_to_keep(self, label: str, manifest: RunManifest) -> int | None:
        """A higher one changes no score, except in the paper's protocol, which scores a cut."""
        if (chosen := self.limits.get(label)) is None:
            return None
        stored = manifest.token_limits.get(label, chosen)
        return stored if manifest.conditions.protocol == "paper" else max(stored, chosen)

    def _has_moved(self, label: str, manifest: RunManifest) -> bool:
        """Up to format 2, a function's address was its file's hash, or it had none."""
        earlier, now = manifest.endpoints.get(label), self.addresses[label]
        if earlier in (None, now) or (
            label not in self.assistants and label in manifest.assistants
        ):
            return False
        name = spec_of((self.helpers | self.assistants)[label]).name
        file = module_file(name.removeprefix(PYTHON)) if name.startswith(PYTHON) else None
        return not (file and earlier == CODE_ADDRESS + sha256(file)[:12])

    def beside_earlier_code(self, manifest: RunManifest) -> Self:
        """A function that has changed gets a row of its own in the run, as a mitigation does."""
        labels = {}
        for label, address in self.addresses.items():
            is_code = label in self.assistants and address and address.startswith(CODE_ADDRESS)
            if is_code and not self.same_models and self._has_moved(label, manifest):
                labels[label] = f"{label}@{str(address).removeprefix(CODE_ADDRESS)}"
                log.warning("The code of %s has changed, so it is called %s.", label, labels[label])
        assistants = {
            labels.get(label, label): _called(labels[label], model) if label in labels else model
            for label, model in self.assistants.items()
        }
        limits = {labels.get(label, label): limit for label, limit in self.limits.items()}
        return replace(self, assistants=assistants, limits=limits)

    def recorded_in(self, manifest: RunManifest) -> RunManifest:
        settings = self.settings(manifest)
        names = manifest.model_names | {label: one["name"] for label, one in settings.items()}
        params = manifest.parameters | {label: one["params"] for label, one in settings.items()}
        moved = [
            label for label in settings if self._has_moved(label, manifest) and self.same_models
        ]
        usual = (
            {}
            if manifest.conditions.protocol == "paper"
            else dict.fromkeys(self.assistants, REPLY_TOKENS)
        )
        limits = usual | manifest.token_limits | self.limits
        raised = {n for label, n in manifest.token_limits.items() if n != limits[label]}
        specs = {label: spec_of((self.helpers | self.assistants)[label]) for label in settings}
        models = self.helpers | self.assistants
        apis = {label: api_of(with_api(models[label], manifest.apis)) for label in settings}
        keys = {label: spec.api_key_env for label, spec in specs.items() if spec.api_key_env}
        prices = {label: astuple(spec.price)[:3] for label, spec in specs.items() if spec.price}
        return manifest.replace(
            apis=manifest.apis | {label: api for label, api in apis.items() if api},
            key_variables=manifest.key_variables | keys,
            prices=manifest.prices | prices,
            endpoints=manifest.endpoints | {label: self.addresses[label] for label in settings},
            moved=tuple(dict.fromkeys([*manifest.moved, *moved])),
            model_names={label: name for label, name in names.items() if name != label},
            parameters={label: values for label, values in params.items() if values},
            token_limits=limits,
            earlier_limits=tuple(sorted(raised.union(manifest.earlier_limits))),
        )

    def limit_of(self, label: str, manifest: RunManifest, others: Sequence[int]) -> Limit:
        """`others` are the limits of the runs that lend their replies."""
        earlier = tuple(sorted({*manifest.earlier_limits, *others}))
        return Limit(manifest.token_limits[label], label in self.limits, earlier)


def _called(label: str, model: ModelLike) -> ModelLike:
    if not isinstance(model, Model):
        return replace(spec_of(model), label=label)
    renamed = copy.copy(model)
    renamed.name = label
    return renamed


def _settings(name: str, params: Json, max_tokens: int | None) -> Json:
    return {"name": name, "params": params, "max_tokens": max_tokens}


def _shown(settings: Json, keys: list[str]) -> str:
    return " and ".join(f"{key} {json.dumps(settings[key], ensure_ascii=False)}" for key in keys)
