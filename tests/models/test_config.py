import numpy as np
import pytest

from shiftrec.models import Choice, LogRange, fit_model, resolve_model_spec
from shiftrec.models.registry import COMPONENTS, MODELS

MODEL_NAMES = [*MODELS, *(f"lightgcn+{component}" for component in COMPONENTS)]
RECIPES = ["fast", "paper"]

# The authors' hyperparameters. Where these depend on the dataset, the table has one dataset's.
STANDARD_TRAINING = {
    "lr": 1e-3,
    "network_lr": 1,
    "final_lr": 1,
    "beta1": 0.9,
    "beta2": 0.999,
    "epsilon": 1e-8,
    "damping": 0,
    "negatives": 1,
    "batch_size": 2048,
    "dim": 64,
    "smoothing": 0,
}
LIGHTGCN = {**STANDARD_TRAINING, "layers": 3, "l2": 1e-4, "epochs": 1000}
CONTRASTIVE = {"init": "xavier", "ramp": 0, "contrast_draws": 1, "disjoint": False}
SIMGCL = {**LIGHTGCN, **CONTRASTIVE, "epochs": 20, "sampler": "edges", "contrast_pairs": 2048}
LOCAL_GLOBAL = {
    **STANDARD_TRAINING,
    **CONTRASTIVE,
    "layers": 2,
    "epochs": 100,
    "batch_size": 4096,
    "penalised": "table",
}
USER_BATCHES = {"ranking": "hinge", "sampler": "capped", "summed": True, "schedule": "exponential"}
EDGE_BATCHES = {"ranking": "bpr", "sampler": "edges", "summed": False}
HCCF = {**LOCAL_GLOBAL, "dim": 32, "hyperedges": 128, "hypergraph_scale": 1}
SOCIAL = {**LIGHTGCN, "init": 0.01, "sampler": "edges"}
GBSR = {**SOCIAL, "gate_temperature": 0.2, "gate_bias": 0.5, "ramp": 0, "hsic_pairs": 2048}
PUBLISHED_SETTINGS = {
    ("gfcf", None): {"rank": 256, "alpha": 0.3},
    ("mf", None): {**STANDARD_TRAINING, "l2": 1e-4, "epochs": 100},
    ("lightgcn", None): {**LIGHTGCN, "sampler": "users", "init": 0.1},
    ("sgl", None): {
        **LIGHTGCN,
        **CONTRASTIVE,
        "augmentation": "edge",
        "denominator": "all",
        "contrast": 0.1,
        "drop_rate": 0.1,
        "temperature": 0.2,
    },
    ("simgcl", None): {**SIMGCL, "contrast": 0.5, "noise": 0.1, "temperature": 0.2},
    ("xsimgcl", None): {
        **SIMGCL,
        "contrast": 0.2,
        "noise": 0.2,
        "temperature": 0.15,
        "contrast_layer": 1,
    },
    ("hccf", "paper"): {
        **HCCF,
        **USER_BATCHES,
        "final_lr": 0.96**100,
        "contrast": 1e-4,
        "l2": 1e-5,
        "temperature": 1,
        "drop_rate": 0.5,
        "residual": True,
        "projection": True,
    },
    ("hccf", "simplified"): {
        **HCCF,
        **EDGE_BATCHES,
        "contrast": 0.2,
        "l2": 0,
        "temperature": 0.1,
        "drop_rate": 0,
        "mapping_depth": 0,
        "residual": False,
        "projection": False,
    },
    ("lightgcl", "paper"): {
        **LOCAL_GLOBAL,
        **USER_BATCHES,
        "dim": 32,
        "rank": 5,
        "final_lr": 0.5,
        "contrast": 1e-7,
        "l2": 1e-4 / 2,  # Adam's weight decay is the gradient of half the squared norm.
        "temperature": 0.5,
        "drop_rate": 0.25,
    },
    ("lightgcl", "revised"): {
        **LOCAL_GLOBAL,
        **EDGE_BATCHES,
        "rank": 5,
        "contrast": 0.2,
        "l2": 1e-7,
        "temperature": 0.2,
        "drop_rate": 0,
        "contrast_keys": None,
    },
    ("kacl", None): {
        **STANDARD_TRAINING,
        **CONTRASTIVE,
        "lr": 1e-4,
        "l2": 1e-5,
        "epochs": 1000,
        "batch_size": 8192,
        "contrast_pairs": 8192,
        "triples": 8192,
        "temperature": 0.7,
        "interaction_temperature": 1.5,
        "knowledge_temperature": 0.7,
        "drop_rate": 0.2,
    },
    ("lightgcn-s", None): SOCIAL,
    ("gbsr", "paper"): {**GBSR, "bottleneck": 3, "kernel_variance": 0.25, "gate": "trained"},
    ("gbsr", "released"): {**GBSR, "bottleneck": 40, "kernel_variance": 2.5, "gate": "frozen"},
    ("dccf", None): {
        **STANDARD_TRAINING,
        "batch_size": 128,
        "epochs": 125,  # The preference model trains for 100 of them.
        "exposure_share": 0.2,
        "init": 0.01,
        "layers": 1,
        "samples": 10,
        "draws": 2,
        "feature_noise": 0.1,
        "drop_rate": 0.2,
        "propensity_floor": 0.1,
    },
    ("causaldiffrec", None): {
        **STANDARD_TRAINING,
        "environments": 3,
        "edits": 5,
        "diffusion_steps": 100,
        "variance_weight": 1,
        "latent_weight": 0.1,
        "inference_weight": 0.01,
        "drop_rate": 0.5,
    },
    ("mf+ssm", None): {"batch_rivals": 2048},
    ("mf+bc", None): {"temperature": 0.07, "extractor_temperature": 0.1},
    ("mf+dice", None): {"causes": 0.1, "discrepancy": 0.01},
    ("mf+macr", None): {"item_weight": 1e-2, "user_weight": 1e-3},
    ("mf+pd", None): {"power": 0.02},
    ("mf+pda", None): {"power": 0.16},
}


@pytest.mark.parametrize(("name", "preset"), PUBLISHED_SETTINGS)
def test_paper_recipe_equals_published_settings(name, preset):
    spec = resolve_model_spec(name, "paper").apply_settings({"preset": preset} if preset else {})
    expected, prefix = PUBLISHED_SETTINGS[name, preset], spec.classes[-1].name
    assert {key: spec.settings[f"{prefix}.{key}"] for key in expected} == expected


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_paper_recipe_fits_with_every_preset(community_data, compute_scores, name):
    spec = resolve_model_spec(name, "paper")
    spec = spec.apply_settings(dict.fromkeys({"epochs"} & spec.setting_keys, 1))
    for preset in [None, *spec.classes[0].cls.Config.presets]:
        model = spec.apply_settings({"preset": preset} if preset else {}).build_model(
            community_data
        )
        fit_model(model)
        assert np.isfinite(compute_scores(model)).all()


@pytest.mark.parametrize("recipe", RECIPES)
def test_preset_applies_under_each_recipe(recipe):
    spec = resolve_model_spec("gbsr", recipe).apply_settings({"gbsr.preset": "released"})
    assert (spec.settings["gbsr.gate"], spec.display) == ("frozen", "GBSR (released)")


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("name", MODEL_NAMES)
def test_search_space_has_valid_values_near_recipe_default(name, recipe):
    spec = resolve_model_spec(name, recipe)
    for key, space in spec.search_space.items():
        for value in space.values if isinstance(space, Choice) else (space.low, space.high):
            assert spec.apply_settings({key: value}).settings[key] == value
        if isinstance(space, LogRange):
            assert space.low / 10 <= spec.settings[key] <= space.high * 10, key


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_settings_classes_use_single_inheritance(name):
    for cls in resolve_model_spec(name).classes[-1].cls.Config.__mro__[:-1]:
        assert len(cls.__bases__) == 1, cls


def test_choice_converts_numpy_scalars_to_python_values():
    assert list(map(type, Choice((np.int64(1), np.float32(2), "a")).values)) == [int, float, str]
