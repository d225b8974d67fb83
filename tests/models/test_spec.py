import pickle
import re
from importlib.metadata import EntryPoint, EntryPoints
from typing import ClassVar, Literal

import pytest
import torch
from numpy.testing import assert_array_equal
from torch import nn

from shiftrec.common import plugin_loader, registry
from shiftrec.common.errors import ShiftrecError
from shiftrec.models import (
    Model,
    ScoreAdjustment,
    Settings,
    TrainedModel,
    fit_model,
    resolve_model_spec,
)
from shiftrec.models.components.base import Component
from shiftrec.models.registry import MODELS

PLUGIN_SOURCE = """
from shiftrec.models import EmbeddingModel
class Mine(EmbeddingModel):
    def encode(self):
        return self.table.tanh()
"""


class NormSettings(Settings):
    norm: Literal["none", "l2"] = "l2"
    optional_norm: Literal["none", "l2"] | None = "l2"
    label: str = ""
    limit: int | None = 1


class NormModel(Model):
    Config = NormSettings


class EncoderOnly(TrainedModel):
    def encode(self):
        return torch.zeros(20, 4)


class RandomOffsets(ScoreAdjustment):
    backbone_defaults: ClassVar = {"dim": 5, "epochs": 3}

    def __init__(self, config, model):
        super().__init__(config, model)
        self.offsets = nn.Parameter(torch.randn(model.data.n_items))

    def adjusted_scorer(self, model, strength):
        scorer, offsets = model.plain_scorer(), self.offsets.detach().numpy()
        return lambda users: scorer(users) + offsets


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("ease+ips", "requires trained user and item embeddings"),
        ("dccf+macr", "requires trained user and item embeddings"),
        ((EncoderOnly, "ips"), "requires trained user and item embeddings"),
        ("mf+adjnorm", "requires LightGCN's propagation"),
        ("gbsr+adjnorm", "requires LightGCN's propagation"),
        ("lightgcn-s+drgnn", "social"),
        ("hccf+dice", "requires a linear encoder"),
        ("gbsr+dice", "requires a linear encoder"),
        ("mf+ips+ssm", "both replace the loss"),
        ("mf+macr+logpop", "both adjust the scores"),
        ("lightgcn+adjnorm+drgnn", "both change the encoder"),
        ("mf+ips+ips", "'ips' occurs more than once"),
        (("mf", Component), "has no effect on a model"),
        ("ips", "Attach it to a model"),
        ("lightgnc", "Did you mean 'lightgcn'"),
        ("mf+ipss", "Did you mean 'ips'"),
        ("missing.py:Mine", "no file"),
    ],
)
def test_resolve_model_spec_raises_for_invalid_reference(model, message):
    with pytest.raises(ShiftrecError, match=message):
        resolve_model_spec(model)


def test_resolve_model_spec_sorts_components_by_role():
    spec = resolve_model_spec("LightGCN+logpop+ips+adjnorm")
    assert spec.name == "lightgcn+adjnorm+ips+logpop"
    class_names = [resolved.cls.__name__ for resolved in spec.classes]
    assert class_names == ["LightGCN", "AdjNorm", "IPS", "LogPop"]


def test_resolve_model_spec_loads_entry_point(monkeypatch):
    entry_point = EntryPoint("external", "shiftrec.models.methods.baselines.mf:MF", MODELS.group)
    monkeypatch.setattr(registry, "entry_points", EntryPoints([entry_point]).select)
    assert resolve_model_spec("external+logpop").display == "MF+LogPop"


def test_apply_settings_prefers_more_specific_key():
    settings = {"ssm.temperature": "0.3", "temperature": 0.7}
    spec = resolve_model_spec("sgl+ssm").apply_settings(settings)
    assert (spec.settings["sgl.temperature"], spec.settings["ssm.temperature"]) == (0.7, 0.3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epoch": 1}, "Unknown xsimgcl setting 'epoch'. Did you mean 'epochs'?"),
        ({"mf.lr": 1}, "Unknown xsimgcl setting 'mf.lr'."),
        ({"epochs": 0}, "Invalid xsimgcl.epochs=0: Input should be greater than 0."),
        ({"lr": "nan"}, "Invalid xsimgcl.lr='nan': "),
        ({"contrast_layer": 4}, "Invalid xsimgcl: contrast_layer=4 exceeds layers=3."),
    ],
)
def test_apply_settings_raises_for_invalid_setting(settings, message):
    with pytest.raises(ShiftrecError, match=re.escape(message)):
        resolve_model_spec("xsimgcl").apply_settings(settings)


def test_apply_settings_parses_none_only_where_string_is_invalid():
    settings = dict.fromkeys(NormSettings.model_fields, "none")
    spec = resolve_model_spec(NormModel).apply_settings(settings)
    assert list(spec.settings.values()) == ["none", "none", "none", None]


@pytest.mark.parametrize(("recipe", "expected_epochs"), [("fast", 400), ("paper", 1000)])
def test_settings_include_backbone_defaults_only_under_fast_recipe(recipe, expected_epochs):
    spec = resolve_model_spec("lightgcn+ssm", recipe).apply_settings({"lr": 0.5})
    assert spec.settings["lightgcn.epochs"] == expected_epochs
    assert spec.settings["lightgcn.lr"] == 0.5


def test_strengths_are_empty_when_strength_is_set():
    spec = resolve_model_spec("mf+macr")
    assert spec.strengths == (0, 0.5, 1, 2, 4, 6, 10, 20, 40)
    assert spec.apply_settings({"strength": 3}).strengths == ()
    assert resolve_model_spec("mf+pda").strengths == ()


def test_training_settings_exclude_only_strength():
    spec = resolve_model_spec("mf+macr").apply_settings({"strength": 3})
    assert spec.training_settings | {"macr.strength": 3} == spec.settings
    assert "macr.strength" not in spec.training_settings


def test_remove_score_adjustment_keeps_other_classes_and_settings():
    spec = resolve_model_spec("mf+ips+logpop").apply_settings({"clip": 5, "strength": 1})
    assert spec.remove_score_adjustment() == resolve_model_spec("mf+ips").apply_settings(
        {"clip": 5}
    )


@pytest.mark.parametrize("name", ["mf", "mf+macr", "mf+pda"])
def test_remove_score_adjustment_returns_same_spec_without_separate_adjustment(name):
    spec = resolve_model_spec(name)
    assert spec.remove_score_adjustment() is spec


def test_remove_score_adjustment_keeps_backbone_defaults_of_adjustment():
    spec = resolve_model_spec(("mf", RandomOffsets)).apply_settings({"epochs": 7})
    settings = spec.remove_score_adjustment().settings
    assert (settings["mf.dim"], settings["mf.epochs"]) == (5, 7)


@pytest.mark.parametrize("adjustment", ["logpop", RandomOffsets])
def test_attach_score_adjustment_equals_model_trained_with_adjustment(
    small_data, compute_scores, adjustment
):
    spec = resolve_model_spec(("mf", adjustment)).apply_settings({"epochs": 3})
    composed = spec.build_model(small_data, seed=1)
    trained, model = (spec.remove_score_adjustment().build_model(small_data, 1) for _ in range(2))
    fit_model(composed)
    fit_model(trained)
    with spec.attach_score_adjustment(model, seed=1):
        model.load_state(model.state_dict() | trained.state_dict())
        assert model.state_dict().keys() == composed.state_dict().keys()
        assert_array_equal(compute_scores(model), compute_scores(composed))
    assert list(model.state_dict()) == ["table"]
    assert_array_equal(compute_scores(model), compute_scores(trained))
    assert (compute_scores(model) != compute_scores(composed)).all()


def test_attach_score_adjustment_removes_adjustment_after_exception(build_model):
    model = build_model("pop")
    with (
        pytest.raises(KeyError),
        resolve_model_spec("pop+logpop").attach_score_adjustment(model, 0),
    ):
        raise KeyError
    assert model.score_adjustment is None


def test_attach_score_adjustment_keeps_adjustment_of_loss(build_model, compute_scores):
    model = build_model("mf+macr")
    expected = compute_scores(model, 4.0)
    with resolve_model_spec("mf+macr").attach_score_adjustment(model, 0):
        assert_array_equal(compute_scores(model, 4.0), expected)
    assert_array_equal(compute_scores(model, 4.0), expected)


def test_build_model_registers_score_adjustment_as_submodule(build_model, compute_scores):
    source, target = (build_model(("mf", RandomOffsets), seed=seed) for seed in (0, 1))
    assert list(source.state_dict()) == ["table", "score_adjustment.offsets"]
    target.load_state(source.state_dict())
    assert_array_equal(compute_scores(target), compute_scores(source))
    assert source.to("meta").score_adjustment.offsets.is_meta


def test_build_model_raises_for_missing_input(build_model):
    with pytest.raises(ShiftrecError, match=re.escape("kacl needs a knowledge graph (`kg`).")):
        build_model("kacl")


def test_code_hash_and_source_files_are_empty_for_built_in_classes():
    spec = resolve_model_spec("lightgcn+ips")
    assert {(each.code_hash, each.source_files) for each in spec.classes} == {("", ())}


def test_pickled_spec_builds_plugin_after_its_file_is_deleted(tmp_path, small_data):
    path = tmp_path / "mine.py"
    path.write_text(PLUGIN_SOURCE)
    spec = resolve_model_spec(f"{path}:Mine+ips")
    assert [file.path for file in spec.classes[0].source_files] == [str(path)]
    path.write_text(PLUGIN_SOURCE.replace("tanh", "sin"))
    assert resolve_model_spec(f"{path}:Mine").classes[0].code_hash != spec.classes[0].code_hash
    path.unlink()
    plugin_loader._loaded_files.clear()
    model = pickle.loads(pickle.dumps(spec)).build_model(small_data)
    assert spec.name == "mine+ips"
    assert model.encode().equal(model.table.tanh())
