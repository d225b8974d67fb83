"""Model specifications such as `lightgcn+ips`, which are validated before any data is loaded."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import combinations
from types import NoneType
from typing import Any, get_args

from pydantic import ValidationError

from ..common.citations import Citation
from ..common.config import format_validation_error
from ..common.errors import ShiftrecError, UnknownNameError
from ..common.registry import ResolvedClass
from ..splits.training_data import InputName, TrainingData
from .backends.runtime import Context, resolve_engine, use_seed
from .base import Model, TrainedModel
from .components.base import EncoderChange, RankingLoss, ScoreAdjustment
from .config import Choice, LogRange, Recipe, SearchSpace, Settings, TrainingSettings
from .registry import COMPONENTS, MODELS, split_references

ModelReference = str | type | tuple[str | type, ...]

INPUT_DESCRIPTIONS = {
    "social": "a social graph (`social`)",
    "knowledge": "a knowledge graph (`kg`)",
    "item_features": "item features (`item_features`)",
    "times": "a timestamp for every interaction",
}
ROLES = ("change the encoder", "replace the loss", "adjust the scores")
"""The effects of components, in canonical order. At most one component may have each effect."""


@dataclass(frozen=True)
class ModelSpec:
    """A backbone with its components, recipe and settings."""

    classes: tuple[ResolvedClass, ...]
    """The backbone, followed by its components in the order of `ROLES`."""
    recipe: Recipe = "fast"
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """The explicitly set values, with keys such as "lightgcn.layers"."""
    custom_search_space: SearchSpace | None = None
    """Replaces the search spaces of all `classes`. Its keys are like those of `overrides`."""

    @property
    def name(self) -> str:
        return "+".join(resolved.name for resolved in self.classes)

    @property
    def display(self) -> str:
        """The name as papers print it, followed by the preset unless that is the default."""
        name = "+".join(resolved.display for resolved in self.classes)
        preset = self._get_preset(backbone := self.classes[0])
        return name if preset == backbone.cls.Config.get_default_preset() else f"{name} ({preset})"

    @property
    def citations(self) -> tuple[Citation, ...]:
        return tuple(citation for resolved in self.classes for citation in resolved.cls.citations)

    @property
    def required_inputs(self) -> frozenset[InputName]:
        return frozenset(name for resolved in self.classes for name in resolved.cls.needs)

    @property
    def settings(self) -> dict[str, Any]:
        """The JSON value of every setting, with keys such as "lightgcn.layers"."""
        return {
            f"{resolved.name}.{name}": value
            for resolved in self.classes
            for name, value in self._build_config(resolved).model_dump(mode="json").items()
        }

    @property
    def training_settings(self) -> dict[str, Any]:
        """The `settings` that affect training, without a `strength` that only changes scores."""
        ignored_keys = {
            f"{component.name}.strength"
            for component in self.classes[1:]
            if component.cls.strengths
        }
        return {key: value for key, value in self.settings.items() if key not in ignored_keys}

    @property
    def setting_keys(self) -> set[str]:
        """The keys that `apply_settings` accepts."""
        return {key for key, _ in self._list_key_aliases()}

    @property
    def search_space(self) -> dict[str, Choice | LogRange]:
        """The search space of each tunable setting that is not in `overrides`."""
        space = self.custom_search_space
        if space is None:
            space = {
                f"{resolved.name}.{name}": domain
                for resolved in self.classes
                for name, domain in resolved.cls.Config.get_search_space(self.recipe).items()
            }
        return {key: domain for key, domain in space.items() if key not in self.overrides}

    @property
    def strengths(self) -> tuple[float, ...]:
        """The score adjustment's candidate strengths for validation, unless `strength` is set."""
        return tuple(
            float(strength)
            for component in self.classes[1:]
            if f"{component.name}.strength" not in self.overrides
            for strength in component.cls.strengths
        )

    @property
    def is_deterministic(self) -> bool:
        """Whether the fitted model is independent of the seed.

        The flag is not inherited, because a subclass may add random draws.
        """
        return bool(vars(self.classes[0].cls).get("is_deterministic"))

    def apply_settings(self, settings: Mapping[str, Any]) -> "ModelSpec":
        """Return a copy with `settings` added to `overrides`.

        Args:
            settings: Values by key. A key is a field's name, optionally prefixed with the name of
                one class or of the specification: "clip", "ips.clip" or "mf+ips.clip". Later
                forms take precedence.

        Raises:
            UnknownNameError: A key is not in `setting_keys`.
            ShiftrecError: A value is invalid.
        """
        if unknown_keys := settings.keys() - self.setting_keys:
            field_names = {key.rpartition(".")[2] for key in self.setting_keys}
            raise UnknownNameError(f"{self.name} setting", min(unknown_keys), field_names)
        overrides = {
            key: settings[alias] for alias, key in self._list_key_aliases() if alias in settings
        }
        spec = replace(self, overrides={**self.overrides, **overrides})
        for resolved in spec.classes:
            spec._build_config(resolved)
        return spec

    def replace_search_space(self, space: SearchSpace) -> "ModelSpec":
        """Return a copy that searches only `space`, whose keys are as in `apply_settings`.

        Raises:
            ShiftrecError: A key is unknown or names several settings, or a value is invalid.
        """
        resolved_space = {}
        for alias, domain in space.items():
            for value in domain.samples:
                self.apply_settings({alias: value})
            key, *others = {key for each, key in self._list_key_aliases() if each == alias}
            if others:
                choices = ", ".join(sorted([key, *others]))
                raise ShiftrecError(
                    f"The search key {alias!r} is ambiguous. Use one of: {choices}."
                )
            resolved_space[key] = domain
        return replace(self, custom_search_space=resolved_space)

    def describe_missing_inputs(self, data: TrainingData) -> str | None:
        """Return a sentence that names the required inputs that `data` lacks, or else None."""
        missing_inputs = [
            INPUT_DESCRIPTIONS[name]
            for name in sorted(self.required_inputs)
            if getattr(data, name) is None
        ]
        return f"{self.name} needs {' and '.join(missing_inputs)}." if missing_inputs else None

    def build_model(
        self, data: TrainingData, seed: int = 0, engine: str = "auto", device: str = "cpu"
    ) -> Model:
        """Return the initialized, unfitted model with its components, on `device`.

        Raises:
            ShiftrecError: `data` lacks a required input, or `engine` or `device` is unavailable.
        """
        if message := self.describe_missing_inputs(data):
            raise ShiftrecError(message)
        context = Context(seed, resolve_engine(engine, device), device)
        backbone, *components = self.classes
        with use_seed(seed, "build"):
            model = backbone.cls(data, self._build_config(backbone), context)
            for component in components:
                if issubclass(component.cls, EncoderChange):
                    model.set_encoder_change(self._build_component(component, model))
                elif issubclass(component.cls, RankingLoss):
                    model.set_ranking_loss(self._build_component(component, model))
        self._add_score_adjustment(model, seed)
        return model.to(device)

    def remove_score_adjustment(self) -> "ModelSpec":
        """Return the specification that is trained: this one without its `ScoreAdjustment`."""
        if (adjustment := self._find_score_adjustment()) is None:
            return self
        defaults = adjustment.cls.backbone_defaults if self.recipe == "fast" else {}
        overrides = {f"{self.classes[0].name}.{name}": value for name, value in defaults.items()}
        overrides |= {
            key: value
            for key, value in self.overrides.items()
            if not key.startswith(f"{adjustment.name}.")
        }
        return replace(self, classes=self.classes[:-1], overrides=overrides)

    @contextmanager
    def attach_score_adjustment(self, model: Model, seed: int) -> Iterator[None]:
        """Add this specification's `ScoreAdjustment` to `model` for the duration of the block.

        One fitted model of `remove_score_adjustment()` can thus serve several specifications
        without being copied. Within the block, its `state_dict` includes the adjustment's state.
        """
        previous_adjustment = model.score_adjustment
        self._add_score_adjustment(model, seed)
        try:
            yield
        finally:
            model.set_score_adjustment(previous_adjustment)

    def _find_score_adjustment(self) -> ResolvedClass | None:
        return self.classes[-1] if issubclass(self.classes[-1].cls, ScoreAdjustment) else None

    def _add_score_adjustment(self, model: Model, seed: int) -> None:
        if resolved := self._find_score_adjustment():
            # A separate random stream gives the same adjustment before and after training.
            with use_seed(seed, "adjustment"):
                adjustment = self._build_component(resolved, model)
            model.set_score_adjustment(adjustment.to(model.context.device))

    def _build_component(self, component: ResolvedClass, model: Model) -> Any:
        return component.cls(self._build_config(component), model)

    def _list_key_aliases(self) -> list[tuple[str, str]]:
        """Return (accepted key, key in `overrides`) pairs, in increasing order of precedence."""
        return [
            (f"{prefix}{name}", f"{resolved.name}.{name}")
            for resolved in self.classes
            for prefix in ("", f"{resolved.name}.", f"{self.name}.")
            for name in resolved.cls.Config.model_fields
        ]

    def _get_preset(self, resolved: ResolvedClass) -> str:
        default = resolved.cls.Config.get_default_preset()
        return str(self.overrides.get(f"{resolved.name}.preset", default))

    def _build_config(self, resolved: ResolvedClass) -> Settings:
        """Merge the recipe's defaults, the components' `backbone_defaults` and `overrides`."""
        config_class, prefix = resolved.cls.Config, f"{resolved.name}."
        values = config_class.get_defaults(self.recipe, self._get_preset(resolved))
        if resolved is self.classes[0] and self.recipe == "fast":
            for component in self.classes[1:]:
                values |= component.cls.backbone_defaults
        for name, field_info in config_class.model_fields.items():
            if prefix + name in self.overrides:
                values[name] = _parse_none(self.overrides[prefix + name], field_info.annotation)
        try:
            return config_class(**values)
        except ValidationError as error:
            raise ShiftrecError(format_validation_error(error, prefix)) from None


def resolve_model_spec(model: ModelReference, recipe: Recipe = "fast") -> ModelSpec:
    """Resolve a backbone and its components, and check that they are compatible.

    Args:
        model: A name such as "lightgcn+ips" or "mf+mine.py:Focal", a class, or a tuple of these.
        recipe: The set of default settings.

    Raises:
        UnknownNameError: A name or `recipe` is unknown.
        ShiftrecError: A plug-in does not load, or the classes cannot be combined.
    """
    if recipe not in get_args(Recipe):
        raise UnknownNameError("recipe", recipe, get_args(Recipe))
    entries = model if isinstance(model, tuple) else (model,)
    first_reference, *component_references = (
        reference
        for entry in entries or ("",)
        for reference in (split_references(entry) if isinstance(entry, str) else [entry])
    )
    if isinstance(first_reference, str) and first_reference.lower() in COMPONENTS:
        raise ShiftrecError(
            f"{first_reference!r} is a component. "
            f"Attach it to a model, as in lightgcn+{first_reference}."
        )
    backbone = MODELS.resolve_class(first_reference)
    components = sorted(map(COMPONENTS.resolve_class, component_references), key=_get_role_indices)
    _check_compatibility(backbone, components)
    return ModelSpec((backbone, *components), recipe)


def _check_compatibility(backbone: ResolvedClass, components: list[ResolvedClass]) -> None:
    names = [resolved.name for resolved in (backbone, *components)]
    for name in names:
        if names.count(name) > 1:
            raise ShiftrecError(
                f"{name!r} occurs more than once in {'+'.join(names)}. Remove or rename one class."
            )
    if issubclass(backbone.cls, TrainedModel) and not issubclass(
        backbone.cls.Config, TrainingSettings
    ):
        raise ShiftrecError(f"{backbone.display}.Config must subclass TrainingSettings.")
    for component in components:
        if reason := component.cls.describe_incompatibility(backbone.cls):
            raise ShiftrecError(f"+{component.name} cannot attach to {backbone.name}: {reason}.")
        if component.cls.strengths and "strength" not in component.cls.Config.model_fields:
            raise ShiftrecError(
                f"{component.display} has strengths, so its Config needs a strength setting, which "
                "applies when no validation set selects one."
            )
    for first, second in combinations(components, 2):
        if shared := set(_get_role_indices(first)) & set(_get_role_indices(second)):
            raise ShiftrecError(
                f"+{first.name} and +{second.name} both {ROLES[min(shared)]}. Remove one of them."
            )


def _get_role_indices(component: ResolvedClass) -> list[int]:
    """Return the indices in `ROLES` of the component's effects."""
    cls = component.cls
    if not issubclass(cls, EncoderChange | RankingLoss | ScoreAdjustment):
        raise ShiftrecError(
            f"{component.display} has no effect on a model. Subclass {COMPONENTS.base_hint}."
        )
    has_role = issubclass(cls, EncoderChange), issubclass(cls, RankingLoss), cls.adjusts_scores
    return [index for index in range(len(ROLES)) if has_role[index]]


def _parse_none(value: Any, annotation: Any) -> Any:
    """Return None for the string "none", if the field accepts None and has no such literal."""
    options = get_args(annotation)
    literals = [*options, *(literal for option in options for literal in get_args(option))]
    is_none = isinstance(value, str) and value in ("none", "None") and value not in literals
    return None if is_none and (NoneType in options or None in options) else value
