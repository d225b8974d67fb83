import pandas as pd
import pytest

from shiftrec.splits import Dataset, ReadOptions, SideInformation, load_dataset, make_split

START, CUT = 1_600_000_000, 1_610_000_000


@pytest.mark.parametrize(
    ("role", "content", "expected"),
    [
        ("social", "user,friend,time\n1,2,{0}\n1,3,{1}\n1,4,\n", [("1", "4"), ("1", "2")]),
        ("social", "1 2 {0}\n1 3 {1}\n", [("1", "2")]),
        ("social", "1 2 1 {0}\n1 3 1 {1}\n", [("1", "2")]),
        ("social", "user,friend,since\n1,2,2020-10-01\n1,3,2021-02-01\n", [("1", "2")]),
        ("social", 'user,friends,ts\n1,"[2]",{0}\n1,"[3, 4]",{1}\n', [("1", "2")]),
        ("kg", "head,relation,tail,timestamp\n1,is,a,{0}\n1,is,b,{1}\n", [("1", "is", "a")]),
        ("kg", "1\tis\ta\t{0}\n1\tis\tb\t{1}\n", [("1", "is", "a")]),
        (
            "item_features",
            "item,date,price\n1,2020-10-01,5\n1,2020-11-01,6\n1,2021-02-01,7\n",
            [("1", 6)],
        ),
        ("item_features", "item,time\n1,45\n", [("1", 45)]),
    ],
)
def test_temporal_split_keeps_only_side_rows_before_cut(
    generate_timed_tables, tmp_path, role, content, expected
):
    (tmp_path / "side.txt").write_text(content.format(CUT - 1, CUT))
    log = generate_timed_tables(0, START, CUT + 10**6, 50)["log"]
    dataset = load_dataset(log, ReadOptions(**{role: tmp_path / "side.txt"}))
    (frame,) = make_split(dataset, "temporal", cut=CUT).side_frames.values()
    assert list(frame.itertuples(index=False, name=None)) == expected


def test_temporal_user_split_keeps_link_only_if_before_both_cuts(build_frame):
    log = build_frame(
        (f"u{u}", f"i{(u + n) % 12}", 100 * u + n) for u in range(12) for n in range(10)
    )
    links = pd.DataFrame({"user": "u5", "friend": ["u0", "u0", "u9"], "time": [7.0, 8.0, 508.0]})
    split = make_split(Dataset("log", log, side=SideInformation(links)), "temporal-user")
    assert split.side.social.to_numpy().tolist() == [["u5", "u0"]]
    assert split.counts["social_removed_after_cut"] == 2
