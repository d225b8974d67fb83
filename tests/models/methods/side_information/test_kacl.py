from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close

from shiftrec.benchmark import run
from shiftrec.benchmark.contract import create_community_dataset
from shiftrec.models import Step
from shiftrec.models.nn.losses import sample_relaxed_bernoulli
from shiftrec.models.training.trainer import Trainer


def test_only_ranking_stage_updates_generators(
    build_model, community_data, sample_batch, find_updated_parameters
):
    model = build_model("kacl", community_data, dim=8)
    generators = {name: value for name, value in model.named_parameters() if "generator" in name}
    updated_names = find_updated_parameters(model.compute_loss(sample_batch(model)), model)
    assert {*generators, "user_table"} <= updated_names
    trainer = Trainer(model)
    trainer.run_step(0)  # After this step, Adam has momentum for the generators.
    expected = {name: value.clone() for name, value in generators.items()}
    initial_head = model.heads[0][0].weight.clone()
    for stage in list(trainer.stages)[1:]:
        trainer.update_stage(stage, Step(progress=0.5), 0.0)
    assert_close(generators, expected, atol=0, rtol=0)
    assert not torch.equal(initial_head, model.heads[0][0].weight)


def test_relation_of_triple_changes_its_gate_and_attention(build_model, community_data):
    gates, attentions = [], []
    for last_relation in (0, 1):
        relations = np.r_[community_data.knowledge.relations[:-1], last_relation]
        graph = replace(community_data.knowledge, relations=relations, n_relations=2)
        model = build_model("kacl", replace(community_data, knowledge=graph))
        view, layer = model.generate_knowledge_view(None), model.v2.first
        weights = layer.compute_attention(
            model.v2.table @ layer.transform, view, model.v2.relations
        )
        totals = torch.zeros(graph.n_entities).index_add(0, view.graph.receivers, weights)
        assert_close(totals, torch.ones(graph.n_entities))
        gates.append(view.gates[: len(relations)])
        attentions.append(weights[len(relations) - 1])
    assert (~torch.isclose(*gates, rtol=1e-6)).nonzero().tolist() == [[79]]
    assert not torch.isclose(*attentions)


def test_relaxed_gate_exceeds_one_half_with_sigmoid_probability():
    low_temperature_gates, high_temperature_gates = (
        sample_relaxed_bernoulli(torch.ones(100_000), temperature, 1e-4) for temperature in (0.1, 2)
    )
    for gates in (low_temperature_gates, high_temperature_gates):
        assert (gates > 0.5).float().mean().item() == pytest.approx(0.7311, abs=0.005)
    deviation = (high_temperature_gates - 0.5).abs().mean()
    assert (low_temperature_gates - 0.5).abs().mean() > 2 * deviation


def test_training_ranks_true_triples_first_and_aligns_views(build_fitted_model, community_data):
    settings = {"epochs": 40, "dim": 16, "triples": 256, "contrast": 1}
    model = build_fitted_model("kacl", community_data, **settings).eval()
    true_energies, corrupted_energies = model.compute_triple_energies(model.triple_sampler(None)).T
    assert (true_energies < corrupted_energies).float().mean() > 0.8
    first_view, second_view = model.project_items(torch.arange(80), None)
    assert (first_view * second_view).sum(1).mean() > (first_view @ second_view.T).mean() + 0.2


def test_recall_of_rare_items_is_higher_with_true_graph_than_with_shuffled_graph():
    dataset, rng = create_community_dataset(), np.random.default_rng(0)
    pairs = dataset.log[["user", "item"]]
    is_rare = pairs["item"].astype(int) >= 48
    # A rare item's only training user is random, so only the graph identifies its community.
    random_pairs = pd.DataFrame({"user": rng.integers(120, size=32), "item": np.arange(48, 80)})
    train = pd.concat([pairs[~is_rare].astype(str), random_pairs.astype(str)])
    partitions = {"train": train.astype("category"), "test_iid": pairs[is_rare]}
    triples, recalls = dataset.side.knowledge, []
    for tails in (triples["tail"], rng.permutation(triples["tail"])):
        side = replace(dataset.side, knowledge=triples.assign(tail=tails))
        results = run(
            replace(dataset, given=partitions, side=side),
            shift="given",
            models="kacl",
            selection="last",
            set={"epochs": 100, "triples": 256},
            seeds=3,
        )
        recalls.append(results.query("metric == 'recall@20'")["value"].mean())
    assert recalls[0] > 1.05 * recalls[1]
