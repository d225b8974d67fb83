"""The precedence of the settings that apply to each of a study's models."""

from collections import Counter
from dataclasses import dataclass
from functools import reduce

from ..common.errors import ShiftrecError, UnknownNameError
from ..models.registry import COMPONENTS, MODELS
from ..models.spec import ModelSpec, resolve_model_spec
from .overrides import ResolvedStudy
from .study import DatasetEntry, ModelEntry


@dataclass(frozen=True, eq=False)
class Variant:
    """A model under one label."""

    entry: ModelEntry
    base_spec: ModelSpec

    @property
    def label(self) -> str:
        return self.entry.name or self.base_spec.name

    @property
    def labeled_keys(self) -> dict[str, str]:
        """The setting behind each "LABEL.key", which only a named variant accepts."""
        return {
            f"{self.label}.{key}": key for key in self.base_spec.setting_keys if self.entry.name
        }

    def build_spec(self, study: ResolvedStudy, dataset: DatasetEntry) -> ModelSpec:
        """Return the model with all the settings that apply to it on `dataset`."""
        shared = study.set, dataset.set, study.overrides
        keys, labeled = self.base_spec.setting_keys, self.labeled_keys
        layers = [{key: layer[key] for key in layer.keys() & keys} for layer in shared]
        # A variant's name stands for its own settings, so only "LABEL.key" overrides them.
        layers.insert(len(layers) if self.entry.name else -1, self.entry.set)
        layers += [{labeled[key]: layer[key] for key in layer.keys() & labeled} for layer in shared]
        spec = reduce(ModelSpec.apply_settings, filter(None, layers), self.base_spec)
        return spec if self.entry.search is None else spec.replace_search_space(self.entry.search)


def resolve_variants(study: ResolvedStudy) -> list[Variant]:
    """Return the study's models, after checking that each setting is valid for one of them."""
    variants = [
        Variant(entry, resolve_model_spec(entry.model, entry.recipe or study.recipe))
        for entry in study.models
    ]
    for label, count in Counter(variant.label for variant in variants).items():
        if count > 1:
            raise ShiftrecError(
                f"The study has {count} models called {label!r}. List each once, or give each "
                "variant its own name."
            )
    for variant in variants:
        for index, resolved in enumerate(() if variant.entry.name else variant.base_spec.classes):
            if resolved.code_hash and resolved.name in (COMPONENTS if index else MODELS):
                raise ShiftrecError(
                    f"The plug-in {resolved.display} would be reported as the built-in "
                    f"{resolved.name!r}. Rename the class, or list it as a variant with a name."
                )
    known = {key for variant in variants for key in variant.base_spec.setting_keys}
    requested = set(study.overrides)
    if not study.has_model_override:
        requested.update(study.set, *(dataset.set for dataset in study.datasets))
    for key in sorted(requested.difference(known, *(variant.labeled_keys for variant in variants))):
        if not known:
            raise ShiftrecError(f"Unknown setting {key!r}: these models have no settings.")
        prefix, dot, _ = key.rpartition(".")
        with_prefix = {name for name in known if name.rpartition(".")[0] == prefix}
        raise UnknownNameError(
            "setting", key, with_prefix or {name for name in known if dot in name}
        )
    for variant in variants:
        for dataset in study.datasets:
            variant.build_spec(study, dataset)
    return variants
