from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from shiftrec.splits import SideInformation, audit, load_dataset, make_split, save_split, side_leaks


@pytest.mark.parametrize("prefix", ["", "user"])
@pytest.mark.parametrize("source", ["knowledge", "reversed", "linked", "social", "item_features"])
def test_held_out_pairs_in_side_information_are_reported_and_removed(
    sparse_interactions, tmp_path, prefix, source
):
    user_ids = prefix + sparse_interactions["user"].astype("str")
    dataset = load_dataset(sparse_interactions.assign(user=user_ids))
    reference = make_split(dataset, "popularity")
    users, items = (reference.pool_iid[column].astype("str") for column in ("user", "item"))
    triples = pd.DataFrame({"head": users, "relation": "likes", "tail": items})
    links = pd.DataFrame({"item": items, "entity": "e" + items}).drop_duplicates()
    side = {
        "knowledge": SideInformation(knowledge=triples),
        "reversed": SideInformation(knowledge=triples.assign(head=items, tail=users)),
        "linked": SideInformation(knowledge=triples.assign(tail="e" + items), item_entities=links),
        "social": SideInformation(pd.DataFrame({"user": users, "friend": items})),
        "item_features": SideInformation(
            item_features=users.groupby(items).agg(" ".join).rename("buyers").reset_index()
        ),
    }[source]
    given = {"train": reference.train, "test_iid": reference.pool_iid}
    errors = audit(replace(dataset, given=given, side=side)).query("status == 'error'")
    assert list(errors["value"]) == [len(reference.pool_iid)]
    split = make_split(replace(dataset, side=side), "popularity")
    assert split.side_frames.keys() <= {"item_entities"}
    save_split(split, tmp_path)
    findings = audit(tmp_path).query("check.str.startswith('held-out pairs')")
    assert findings["status"].iloc[0] == "warning"


@pytest.mark.parametrize("fraction", [1, 0.2])
def test_make_split_keeps_only_training_pairs_when_graph_lists_interactions(
    generate_timed_tables, get_pairs, fraction
):
    log = generate_timed_tables(0, 0, 1, 300)["log"][["user", "item"]].astype("str")
    triples = pd.DataFrame({"head": log["user"], "relation": "bought", "tail": log["item"]})
    side = SideInformation(knowledge=triples.sample(frac=fraction, random_state=0))
    split = make_split(replace(load_dataset(log), side=side), "popularity")
    kept = get_pairs(split.side.knowledge.rename(columns={"head": "user", "tail": "item"}))
    assert kept <= get_pairs(split.train)
    assert len(kept) > 0.9 * fraction * len(split.train)


def test_make_split_keeps_links_when_numeric_ids_match_by_coincidence(sparse_interactions):
    first, second = np.random.default_rng(1).integers(1000, size=(2, 20_000)).astype(str)
    side = SideInformation(
        social=pd.DataFrame({"user": first, "friend": second}),
        knowledge=pd.DataFrame({"head": first, "relation": "is", "tail": second}),
    )
    split = make_split(replace(load_dataset(sparse_interactions), side=side), "popularity")
    assert (len(split.side.social), len(split.side.knowledge)) == (20_000, 20_000)
    # `replace` discards the result of the search in `make_split`, so the audit searches again.
    statuses = audit(replace(split)).set_index("check")["status"]
    assert statuses["held-out pairs in side information"] == "ok"


def test_make_split_and_save_split_search_side_information_once(
    small_dataset, tmp_path, monkeypatch
):
    searched, list_pairs = [], side_leaks._list_candidate_pairs
    monkeypatch.setattr(
        side_leaks, "_list_candidate_pairs", lambda side: searched.append(side) or list_pairs(side)
    )
    save_split(make_split(small_dataset, "popularity"), tmp_path)
    assert len(searched) == 1


def test_audit_reports_leak_when_side_information_is_replaced_after_split(small_split):
    social = small_split.test_iid[["user", "item"]].rename(columns={"item": "friend"})
    findings = audit(replace(small_split, side=SideInformation(social))).set_index("check")
    finding = findings.loc["held-out pairs in the social graph"]
    assert (finding["status"], finding["value"]) == ("error", len(small_split.test_iid))
