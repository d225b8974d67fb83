from math import log

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from torch.testing import assert_close

from shiftrec.common.errors import ShiftrecError
from shiftrec.models import fit_model
from shiftrec.models.methods.causal.dccf.kernels import compute_weighted_relu_sum
from shiftrec.models.nn.features import encode_features, get_default_text_encoder


@pytest.fixture
def build_dccf(build_model, small_data, build_data_from_matrix):
    features = pd.DataFrame(np.random.default_rng(0).normal(size=(11, 3)))
    data = build_data_from_matrix(small_data.matrix.toarray(), item_features=features)
    defaults = {"dim": 4, "init": 0.7, "reference_sets": 1, "feature_noise": 0, "samples": 3}
    return lambda **settings: build_model("dccf", data, **defaults | settings).eval()


def sample_all_scores(model):
    users, items = torch.cartesian_prod(torch.arange(9), torch.arange(11)).T
    candidates = torch.cat([items[:, None], model.references.expand(99, -1)], 1)
    return model.sample_front_door_scores(users, candidates).view(9, 11).detach().numpy()


def test_score_equals_manual_calculation(build_model, build_data_from_matrix, compute_scores):
    data = build_data_from_matrix([[1, 0], [0, 1]], item_features=pd.DataFrame({"x": [1.0, 2.0]}))
    model = build_model("dccf", data, dim=1, samples=1, reference_sets=1, feature_noise=0).eval()
    state = {
        "user_table": [[2], [0]],
        "item_table": [[1], [-1]],
        "features": [[0.5], [9]],
        "from_item.weight": [[1]],
        "from_features.weight": [[1]],
        "from_features.bias": [0],
        "references": [[1]],
        "exposure.table": [[0]] * 4,
        "exposure.bias_table": [0, 0, log(3), 0],
        "exposure.offset": 0,
    }
    model.load_state_dict({key: torch.tensor(value) for key, value in state.items()}, strict=False)
    query = torch.tensor([0]), torch.tensor([[0, 1]])
    assert model.exposure.compute_weights(*query)[0].tolist() == pytest.approx([0.75, 0.25])
    assert model.sample_front_door_scores(*query).item() == pytest.approx(2.25)
    assert compute_scores(model)[0, 0] == pytest.approx(2.25)


@pytest.mark.parametrize(
    ("attribute", "item", "changes_score"),
    [("features", 1, False), ("item_table", 1, True), ("features", 0, True)],
)
def test_score_uses_features_of_target_item_only(
    build_dccf, compute_scores, attribute, item, changes_score
):
    model = build_dccf()
    model.references[:] = torch.tensor([1, 2, 3])
    initial_scores = compute_scores(model)[:, 0]
    getattr(model, attribute).data[item] += 1
    assert np.allclose(compute_scores(model)[:, 0], initial_scores) != changes_score


def test_scores_equal_unadjusted_network_without_samples(build_dccf, compute_scores):
    model = build_dccf(samples=0)
    hidden = (model.from_item(model.item_table) + model.from_features(model.features)).relu()
    assert_allclose(compute_scores(model), (model.user_table @ hidden.T).detach(), atol=1e-6)


def test_exposure_weights_ignore_user_biases_when_propensities_are_equal(
    build_dccf, compute_scores
):
    model = build_dccf(propensity_power=0)
    expected = compute_scores(model)
    model.exposure.bias_table.data[:9] += torch.arange(9)
    assert_allclose(compute_scores(model), expected, atol=1e-5)
    model.exposure.table.data.zero_()
    weights = model.exposure.compute_weights(torch.tensor([2]), torch.tensor([[0, 1, 2, 3]]))
    assert_close(weights, torch.full((1, 4), 0.25))


@pytest.mark.parametrize("layers", [1, 2])
def test_factorized_scores_equal_sampled_scores_for_any_batch(build_dccf, compute_scores, layers):
    model = build_dccf(layers=layers)
    assert_allclose(compute_scores(model), sample_all_scores(model), atol=1e-5)
    assert_allclose(model.create_scorer()(np.array([4])), compute_scores(model)[[4]], atol=1e-6)


def test_sampled_scores_converge_to_factorized_scores(build_dccf, compute_scores):
    models = [build_dccf(feature_noise=1, draws=draws) for draws in (10, 4000)]
    errors = [np.abs(compute_scores(model) - sample_all_scores(model)).mean() for model in models]
    assert errors[1] < min(0.01, errors[0] / 10)


def test_preference_stage_freezes_exposure_model_and_uses_features(
    build_model, community_data, compute_scores
):
    pretrained, model = (build_model("dccf", community_data, epochs=10, dim=16) for _ in range(2))
    fit_model(pretrained, stop_step=32)
    fit_model(model)
    assert_close(model.exposure.state_dict(), pretrained.exposure.state_dict(), atol=0, rtol=0)
    assert torch.equal(model.features, pretrained.features)
    assert not torch.equal(model.user_table, pretrained.user_table)

    def compute_hit_rate():
        top_items = compute_scores(model).argmax(1)
        return community_data.matrix.toarray()[np.arange(120), top_items].mean()

    hit_rate = compute_hit_rate()
    categories = community_data.item_features["kind"].cat.codes.to_numpy()
    other_items = [np.flatnonzero(categories == (category + 1) % 4)[0] for category in categories]
    model.features = model.features[other_items]
    assert compute_hit_rate() < 0.8 * hit_rate


def test_weighted_relu_sum_equals_dense_values_and_gradients():
    inputs = items, features = [torch.randn(5, size, 70, requires_grad=True) for size in (4, 3)]
    weights = torch.rand(5, 4)
    dense = (weights[..., None, None] * (items[:, :, None] + features[:, None]).relu()).sum((1, 2))
    results = compute_weighted_relu_sum(items, features, weights), dense
    assert_close(*results)
    assert_close(*(torch.autograd.grad(result.square().sum(), inputs) for result in results))


@pytest.mark.parametrize(
    "values",
    [
        [1.0, 1.1, 9.0, None],
        pd.Categorical(["a", "a", "b", None]),
        ["Красный чай, green", "КРАСНЫЙ чай", "steel hammer", None],
    ],
    ids=["number", "category", "text"],
)
def test_encode_features_gives_similar_items_smaller_distance(values):
    vectors = encode_features(pd.DataFrame({"feature": values}), "tfidf")
    assert vectors.square().mean().item() == pytest.approx(1)
    assert torch.dist(vectors[0], vectors[1]) < torch.dist(vectors[0], vectors[2]) - 0.1


def test_encode_features_raises_for_constant_features():
    with pytest.raises(ShiftrecError, match="tell any two items apart"):
        encode_features(pd.DataFrame({"text": [None, None], "constant": [1, 1]}), "tfidf")


def test_encode_features_reduces_large_vocabulary():
    texts = [f"topic{index % 2} " * 5 + f"word{index} other{index}" for index in range(200)]
    vectors = encode_features(pd.DataFrame({"text": texts}), "tfidf")
    assert vectors.shape == (200, 128)
    assert (vectors[2::2] @ vectors[0]).mean() > 0 > (vectors[1::2] @ vectors[0]).mean()


def test_sentence_encoder_finds_similar_texts_without_shared_words():
    pytest.importorskip("sentence_transformers", reason="the text extra is not installed")
    texts = pd.DataFrame({"text": ["green tea", "a cup of coffee", "steel hammer", None]})
    vectors = encode_features(texts, get_default_text_encoder())
    assert torch.dist(vectors[0], vectors[1]) < torch.dist(vectors[0], vectors[2])
