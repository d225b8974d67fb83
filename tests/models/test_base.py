import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from shiftrec.models import MF, Popular, TrainedModel, fit_model, resolve_model_spec
from shiftrec.models.registry import MODELS

CLOSED_FORM_MODELS = [
    name for name in MODELS if not issubclass(MODELS.resolve_class(name).cls, TrainedModel)
]
STATE_DICT_SHAPES = json.loads(Path(__file__).with_name("state_dict_shapes.json").read_text())


class BiasedMF(MF):
    def __init__(self, data, config, context):
        super().__init__(data, config, context)
        self.bias_table = nn.Parameter(torch.zeros(data.n_items))
        self.projection = nn.Linear(config.dim, config.dim)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lightgcn", {"table"}),
        ("hccf+macr", {"table"}),
        ("mf+bc", {"table", "ranking.degree_table"}),
        ("mf+cause", {"table", "ranking.uniform_table", "ranking.bias_table"}),
        ("kacl", {"table", "user_table", "v1.table", "v2.table"}),
        ("dccf", {"user_table", "item_table", "exposure.table", "exposure.bias_table"}),
        (BiasedMF, {"table", "bias_table"}),
    ],
)
def test_get_embedding_parameters_returns_embedding_tables(
    build_model, community_data, name, expected
):
    model = build_model(name, community_data)
    names = {parameter: key for key, parameter in model.named_parameters()}
    assert sorted(map(names.get, model.get_embedding_parameters())) == sorted(expected)


@pytest.mark.parametrize("name", CLOSED_FORM_MODELS)
def test_is_deterministic_is_true_exactly_when_scores_ignore_seed(
    build_model, simulated_data, compute_scores, name
):
    models = [build_model(name, simulated_data, seed) for seed in (0, 1)]
    for model in models:
        fit_model(model)
    has_equal_scores = np.array_equal(*map(compute_scores, models))
    assert resolve_model_spec(name).is_deterministic == has_equal_scores
    assert has_equal_scores == (name in {"pop", "recentpop", "itemknn", "ease"})


def test_is_deterministic_is_false_for_subclass_of_deterministic_model():
    class NoisyPopular(Popular):
        pass

    assert not resolve_model_spec(NoisyPopular).is_deterministic


@pytest.mark.parametrize("name", STATE_DICT_SHAPES)
def test_state_dict_has_keys_and_shapes_of_saved_models(build_model, community_data, name):
    """Renaming a submodule, a parameter or a buffer would prevent saved models from loading."""
    model = build_model(name, community_data)
    if name in CLOSED_FORM_MODELS:
        model.solve()
    shapes = {key: list(value.shape) for key, value in model.state_dict().items()}
    assert shapes == STATE_DICT_SHAPES[name]
