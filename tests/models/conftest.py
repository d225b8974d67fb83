import numpy as np
import pytest
import torch

from shiftrec.benchmark.contract import create_community_dataset
from shiftrec.models import Step, fit_model, resolve_model_spec
from shiftrec.splits import TrainingData, simulate
from shiftrec.splits.indexing import build_training_data


@pytest.fixture(autouse=True)
def _seed_torch():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def build_data_from_matrix():
    def build_data(matrix, **side_information):
        users, items = np.nonzero(matrix)
        return TrainingData(*np.shape(matrix), users, items, **side_information)

    return build_data


@pytest.fixture(scope="session")
def small_data(build_data_from_matrix):
    """A connected graph of 9 users and 11 items."""
    matrix = np.random.default_rng(1).random((9, 11)) < 0.3
    matrix[np.arange(9), np.arange(9)] = matrix[np.arange(9), np.arange(9) + 2] = True
    matrix[0, 1] = True
    return build_data_from_matrix(matrix)


@pytest.fixture(scope="session")
def indexed_communities():
    """Training data with all side information, and its `IdIndex`. A community is id modulo 4."""
    dataset = create_community_dataset()
    return build_training_data(dataset.log, dataset.side)


@pytest.fixture(scope="session")
def community_data(indexed_communities):
    return indexed_communities[0]


@pytest.fixture(scope="session")
def simulated_data():
    dataset = simulate(n_users=300, n_items=200)
    return build_training_data(dataset.log, dataset.side)[0]


@pytest.fixture
def build_model(small_data):
    def build_from_name(name, data=small_data, seed=0, engine="torch", recipe="fast", **settings):
        spec = resolve_model_spec(name, recipe).apply_settings(settings)
        return spec.build_model(data, seed, engine)

    return build_from_name


@pytest.fixture
def build_fitted_model(build_model):
    def build_and_fit(*arguments, **settings):
        model = build_model(*arguments, **settings)
        fit_model(model)
        return model

    return build_and_fit


@pytest.fixture
def sample_batch():
    return lambda model, epoch=0: model.sample_batch(Step(epoch, epoch, progress=0.5))


@pytest.fixture
def compute_scores():
    return lambda model, strength=None: model.create_scorer(strength)(np.arange(model.data.n_users))


@pytest.fixture
def build_dense_adjacency():
    """A function that returns D^-1/2 A D^-1/2 of the bipartite graph as a dense matrix."""

    def build_adjacency(data):
        matrix, n_users = torch.tensor(data.matrix.toarray()), data.n_users
        adjacency = torch.zeros((n_users + data.n_items,) * 2)
        adjacency[:n_users, n_users:], adjacency[n_users:, :n_users] = matrix, matrix.T
        scale = adjacency.sum(1).pow(-0.5).nan_to_num(posinf=0)
        return scale[:, None] * adjacency * scale

    return build_adjacency


@pytest.fixture
def find_updated_parameters():
    """A function that returns the names of the parameters with a nonzero gradient of a loss."""

    def find_names(loss, model):
        model.zero_grad()
        loss.backward()
        return {
            name
            for name, parameter in model.named_parameters()
            if parameter.grad is not None and parameter.grad.any()
        }

    return find_names
