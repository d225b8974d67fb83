import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import HashSampler, hold_out_control, hold_out_per_user


@pytest.fixture(scope="module")
def complete_log(build_frame):
    """All pairs of 10 users and 30 items."""
    return build_frame((f"u{user}", f"i{item:02}") for user in range(10) for item in range(30))


def test_hold_out_per_user_divides_each_history_70_10_20(complete_log, count_rows_by):
    partitions = hold_out_per_user(complete_log, HashSampler(0))
    sizes = {name: set(count_rows_by(f, "user").values()) for name, f in partitions.frames.items()}
    assert sizes == {"train": {21}, "valid_iid": {3}, "pool_iid": {6}}


def test_hold_out_control_matches_ood_pool_up_to_limits(complete_log, count_rows_by, get_pairs):
    ood_counts = complete_log["user"].astype(str).map({"u0": 2, "u1": 12})
    is_ood = complete_log["item"].cat.codes < ood_counts
    partitions = hold_out_control(complete_log[~is_ood], complete_log[is_ood], HashSampler(0))
    # u1 has 18 remaining interactions: the test takes 2/9 of them, and validation 1/9.
    assert count_rows_by(partitions.pool_iid, "user") == {"u0": 2, "u1": 4}
    assert count_rows_by(partitions.valid_iid, "user") == {"u0": 2, "u1": 2}
    assert get_pairs(partitions.pool_ood) == get_pairs(complete_log[is_ood])
    assert len(partitions.train) == 300 - 14 - 6 - 4


def test_hold_out_control_raises_when_categories_differ(complete_log):
    remaining, as_text = complete_log[5:], complete_log[:5].astype(str)
    for pool_ood in (as_text, as_text.astype("category")):
        with pytest.raises(ShiftrecError, match="must keep the categorical dtype"):
            hold_out_control(remaining, pool_ood, HashSampler(0))
