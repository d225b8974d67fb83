import pandas as pd
import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import ReadOptions, load_dataset

TIMESTAMPS = [1706659200, 1706745600]  # 31 January and 1 February 2024


def parse_times(values, time_format=None):
    frame = pd.DataFrame({"user": "u", "item": range(len(values)), "time": values})
    return load_dataset(frame, ReadOptions(time_format=time_format)).log["time"]


def test_read_ids_accepts_floats_only_when_exact_integers(list_rows):
    frame = pd.DataFrame({"user": [7.0, 1e15], "item": ["a", 3]})
    assert list_rows(load_dataset(frame).log) == [("1000000000000000", "3"), ("7", "a")]
    for user in (2.0**60, 7.5, None):
        with pytest.raises(ShiftrecError, match=r"row 2: .* not an exact user id"):
            load_dataset(frame.assign(user=[1.0, user]))


def test_read_ids_keeps_numerically_equal_strings_distinct(write_file):
    item_ids = ["007", "7", "7.0", "NA"]
    path = write_file("user,item\n" + "".join(f"u,{item}\n" for item in item_ids))
    features = write_file(
        "item,price\n" + "".join(f"{item},{price}\n" for price, item in enumerate(item_ids)),
        "f.csv",
    )
    dataset = load_dataset(path, ReadOptions(item_features=features))
    assert list(dataset.log["item"]) == list(dataset.side.item_features["item"]) == item_ids
    json_path = write_file('{"user": 1, "item": 7}\n{"user": 1, "item": 7.0}\n', "log.jsonl")
    assert list(load_dataset(json_path).log["item"]) == ["7", "7.0"]


def test_read_ids_warns_when_ids_differ_only_in_case(write_file, caplog):
    assert load_dataset(write_file("user,item\nAnn,a\nann,a\n")).counts["users"] == 2
    assert "'Ann' and 'ann'" in caplog.text


@pytest.mark.parametrize(
    "template", ["user,item\nu,{}\n", "u a {}\nv a\n", '{{"user": "u", "item": "{}"}}\n']
)
def test_encode_ids_raises_when_id_exceeds_length_limit(write_file, template):
    assert "x" * 4096 in list(load_dataset(write_file(template.format("x" * 4096))).log["item"])
    with pytest.raises(ShiftrecError, match="id of 4,097 bytes, and the limit is 4,096"):
        load_dataset(write_file(template.format("x" * 4097)))


def test_encode_ids_raises_when_friend_id_exceeds_length_limit(write_file):
    social = write_file(f"user,friends\nu,[{'x' * 5000}]\n", "social.csv")
    with pytest.raises(ShiftrecError, match="id of 5,000 bytes"):
        load_dataset(write_file("user,item\nu,a\n"), ReadOptions(social=social))


@pytest.mark.parametrize(
    "values",
    [
        *([seconds * unit for seconds in TIMESTAMPS] for unit in (1, 1.0, 10**3, 10**6, 10**9)),
        ["1.7066592e9", "1706745600.0"],
        ["2024-01-31", "2024-02-01 00:00:00"],
        ["2024-01-31T01:00:00+01:00", "2024-02-01T00:00:00Z"],
        ["2024-01-31 00:00:00 UTC", "2024-02-01 00:00:00 UTC"],
        ["31/01/2024", "01/02/2024"],
        ["1/31/2024", "2/1/2024"],
        ["1/31/2024 12:00 AM", "2/1/2024 12:00 AM"],
        ["31.01.2024 00:00", "01.02.2024 00:00"],
        ["2024/01/31", "2024/02/01"],
        ["31 Jan 2024", "1 Feb 2024"],
        ["January 31, 2024", "February 1, 2024"],
        [20240131, 20240201],
        [20240131.0, 20240201.0],
        ["20240131.0", "20240201.0"],
        [20240131000000, 20240201000000],
        pd.to_datetime(TIMESTAMPS, unit="s"),
        pd.to_datetime(TIMESTAMPS, unit="s").date,
    ],
    ids=str,
)
def test_read_timestamps_returns_same_seconds_for_every_format(values):
    assert list(parse_times(values)) == TIMESTAMPS


def test_read_timestamps_preserves_precision_of_adjacent_times():
    assert list(parse_times([1700000001, 1700000000])) == [1700000001, 1700000000]
    assert list(parse_times([1700000000123, 1700000000124])) == [1700000000.123, 1700000000.124]
    assert list(parse_times([5, 101])) == [5, 101]


@pytest.mark.parametrize("missing_value", ["", "NaN", "n/a", None])
@pytest.mark.parametrize("value", ["1706659200", "2024-01-31", "31/01/2024"])
def test_read_timestamps_returns_nan_for_missing_value(value, missing_value):
    assert list(parse_times([missing_value, value]).fillna(-1)) == [-1, TIMESTAMPS[0]]


@pytest.mark.parametrize(
    ("values", "time_format", "expected"),
    [
        (["01/02/2024"], "%d/%m/%Y", TIMESTAMPS[1:]),
        ([45322, 45323], "excel", TIMESTAMPS),
        ([45322, 45323], "s", [45322, 45323]),
        ([5000, 1706659200000], "ms", [5, TIMESTAMPS[0]]),
    ],
)
def test_read_timestamps_requires_time_format_for_ambiguous_values(values, time_format, expected):
    with pytest.raises(ShiftrecError, match=r"row 1: .*`time_format[`=]"):
        parse_times(values)
    assert list(parse_times(values, time_format)) == expected


@pytest.mark.parametrize(
    "values",
    [
        ["2024-01-31", "2024-01-31", "2024-02-31"],
        ["31/01/2024", "30/01/2024", "01/31/2024"],
        [*TIMESTAMPS, TIMESTAMPS[0] * 1000],
        [TIMESTAMPS[0] * 1000, TIMESTAMPS[0] * 1000, TIMESTAMPS[0]],
        [*TIMESTAMPS, "soon"],
    ],
)
def test_read_timestamps_reports_row_of_inconsistent_value(values):
    with pytest.raises(ShiftrecError, match="row 3"):
        parse_times(values)
