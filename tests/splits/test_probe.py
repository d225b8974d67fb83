import numpy as np
import pandas as pd
import pytest

from shiftrec.splits.probe import RarestFirstProbe


def test_score_test_equals_per_user_reference(small_split):
    train, validation, test = small_split.train, small_split.valid_iid, small_split.test_ood
    degrees, seen = train["item"].astype("str").value_counts(), pd.concat([train, validation])
    recalls = []
    for user, items in test.groupby("user", observed=True)["item"]:
        unseen = degrees.drop(seen["item"][seen["user"] == user], errors="ignore")
        rarer_counts = np.array([unseen.lt(degrees[item]).sum() for item in items])
        tie_counts = np.array([unseen.eq(degrees[item]).sum() for item in items])
        recalls.append(np.clip((20 - rarer_counts) / tie_counts, 0, 1).mean())
    probe = RarestFirstProbe([train, validation], np.ones(len(train["item"].cat.categories), bool))
    assert probe.score_test(test).recall == pytest.approx(np.mean(recalls))
    assert np.mean(recalls) > 0
