import pandas as pd
import pytest

from shiftrec.benchmark import evaluate, run
from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import export_split, make_split


def parse_predictions(text):
    rows = [line.split() for line in text.split(",")]
    return pd.DataFrame(rows, columns=["user", "item", "score"]).astype({"score": float})


@pytest.fixture
def small_split(parse_split):
    return parse_split(train="u a, v b, w c, w d, w e", valid_iid="u b", test_iid="u c, v a, w a")


@pytest.mark.parametrize(("shift", "selection"), [("popularity", "iid"), ("temporal", "last")])
def test_evaluate_reproduces_results_of_built_in_model(
    shift, selection, dataset, tmp_path, read_runs
):
    run(dataset, shift=shift, models="itemknn", selection=selection, out=tmp_path, report=False)
    (record,) = read_runs(tmp_path)
    split, lists = tmp_path / "splits" / record["split"], record["directory"] / "ranked.parquet"
    results = evaluate(split, lists, "outside", out=tmp_path, report=False)
    values = results[results.selection == selection].groupby("model").value.apply(list)
    assert values["outside"] == values["itemknn"]


def test_evaluate_drops_seen_and_unknown_items_and_counts_missing_users(
    small_split, tmp_path, read_runs
):
    lists = parse_predictions("u a 9, u b 8, u nothing 7, u c 6, u d 5, v c 2, v a 1, nobody a 1")
    results = evaluate(small_split, lists, "theirs", cutoffs=[1, 2], out=tmp_path, report=False)
    values = results.set_index("metric").value
    assert (values["recall@1"], values["recall@2"]) == pytest.approx((1 / 3, 2 / 3))
    (record,) = read_runs(tmp_path)
    expected = {"missing_users": 1, "unknown_users": 1, "unknown_items": 1, "seen_rows_dropped": 2}
    assert expected.items() <= record["diagnostics"].items()
    assert any("'nothing'" in flag for flag in record["flags"])


def test_evaluate_breaks_ties_independently_of_row_order(split):
    lists = (
        split.test_iid[["user"]]
        .drop_duplicates()
        .merge(split.train[["item"]].drop_duplicates(), how="cross")
    )
    lists = pd.concat([split.test_iid[["user", "item"]], lists]).drop_duplicates().assign(score=1.0)
    values = [evaluate(split, rows, "flat").value for rows in (lists, lists[::-1])]
    assert values[0].equals(values[1])


def test_evaluate_rejects_unknown_ids(small_split):
    with pytest.raises(ShiftrecError, match="split's own ids"):
        evaluate(small_split, parse_predictions("0 0 1, 1 2 1"), "theirs")


def test_evaluate_replaces_run_with_same_name_and_seed(small_split, tmp_path):
    for text, seed in [("u d 1", 0), ("u d 1", 1), ("u c 1", 0)]:
        results = evaluate(
            small_split, parse_predictions(text), "theirs", seed=seed, out=tmp_path, report=False
        )
    recalls = results.query("metric == 'recall@20'").set_index("seed").value
    assert recalls.to_dict() == pytest.approx({0: 1 / 3, 1: 0})


def test_evaluate_rejects_replacing_study_runs(dataset, split, tmp_path):
    before = run(split, models="pop", out=tmp_path, report=False)
    lists = split.test_iid[["user", "item"]].assign(score=1.0)
    for version, name in [(make_split(dataset, "popularity", seed=1), "theirs"), (split, "pop")]:
        with pytest.raises(ShiftrecError, match="would replace"):
            evaluate(version, lists, name, out=tmp_path, report=False)
    assert pd.read_parquet(tmp_path / "results.parquet").equals(before)


@pytest.mark.parametrize("first_id", [0, 1])
def test_evaluate_rejects_or_maps_exported_indices(dataset, tmp_path, first_id):
    numbers = {
        role: (dataset.log[role].cat.codes + first_id).astype("str") for role in ("user", "item")
    }
    log = dataset.log.assign(**numbers)
    split = make_split(type(dataset)("numbered", log), "popularity")
    export_split(split, "lightgcn", tmp_path)
    lines = map(str.split, (tmp_path / "test.txt").read_text().splitlines())
    lists = pd.DataFrame(
        [(user, item, 1) for user, *items in lines for item in items],
        columns=["user", "item", "score"],
    )
    with pytest.raises(ShiftrecError, match=r"user_list\.txt and item_list\.txt"):
        evaluate(split, lists, "theirs")
    original = split.test_ood[["user", "item"]].assign(score=1)
    for results in (
        evaluate(split, lists, "theirs", ids="exported"),
        evaluate(split, original, "theirs"),
    ):
        assert (
            results.query("metric == 'recall@20' and test == 'ood' and severity == 0.5")[
                "value"
            ].item()
            == 1
        )
