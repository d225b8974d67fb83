import numpy as np
import pandas as pd

from shiftrec.benchmark import run
from shiftrec.benchmark.evaluation.groups import compute_item_terciles, compute_user_terciles


def test_terciles_keep_equal_degrees_together():
    assert compute_item_terciles(np.array([1, 6, 3, 1, 3, 1, 1, 1, 1, 0])).tolist() == [
        2,
        0,
        1,
        2,
        1,
        2,
        2,
        2,
        2,
        2,
    ]
    assert compute_user_terciles(np.array([9, 1, 2, 5, 5, 7])).tolist() == [2, 0, 0, 1, 1, 2]


def test_time_groups_have_same_users_in_both_tests(dataset, tmp_path, read_runs):
    run(dataset, shift="temporal", models="pop", out=tmp_path, report=False)
    groups = pd.read_parquet(read_runs(tmp_path)[0]["directory"] / "groups.parquet")
    users = groups.query("by == 'time from cut'").pivot(
        index="position", columns="test", values="users"
    )
    assert len(users) == 4
    assert users.iid.equals(users.ood)
