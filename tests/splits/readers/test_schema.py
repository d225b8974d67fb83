import pandas as pd
import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import ReadOptions, load_dataset


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("0 5 1\n1 6 1\n2 7 1\n", [("0", "5"), ("1", "6"), ("2", "7")]),
        ("0 5 4\n0 6 0\n1 7 2\n", [("0", "5"), ("1", "7")]),
        ("0 5 1\n1 6\n2 \n3 7 8 9\n", [*zip("001333", "156789", strict=True)]),
        ("0 5\n1\n2 7\n", None),
        ("0 5 4 880000100\n1 6 3 880000200\n", [("0", "5", 880000100), ("1", "6", 880000200)]),
        ("0,5,880000100,4\n0,6,880000200,0\n", [("0", "5", 880000100)]),
        ("A1SOMEBODY1,0123456789,5.0,1388534400\n", [("A1SOMEBODY1", "0123456789", 1388534400)]),
        ("0123456789,A1SOMEBODY1,5.0,1388534400\n", [("A1SOMEBODY1", "0123456789", 1388534400)]),
        ("u,a,1\nu,b,0\n", [("u", "a")]),
        ("ann,pen\nbo,ink\n", [("ann", "pen"), ("bo", "ink")]),
        ("0 5 4\n1 6 2\n2 7 3\n", None),
        ("0 5 14 3\n1 6 12 9\n", None),
        ("B00EXAMPL1,ann,5\nB00EXAMPL2,bo,4\n", None),
        ("0,5,140\n0,6,12\n", None),
        ("0\t5 6 7\n1\t8 9\n", None),
        ("0,2020-01-02,4\n0,2020-01-03,5\n", None),
        ("0,1,2,3,4\n0,2,2,3,4\n", None),
    ],
)
def test_headerless_file_is_parsed_or_rejected_as_ambiguous(
    write_file, list_rows, content, expected
):
    if expected is None:
        with pytest.raises(ShiftrecError, match="`columns='"):
            load_dataset(write_file(content))
    else:
        assert list_rows(load_dataset(write_file(content)).log) == expected


def test_load_dataset_logs_unused_column_when_no_rating_is_detected(write_file, caplog):
    assert load_dataset(write_file("user,item,verdict\nu,a,0\n")).counts["pairs"] == 1
    assert "['verdict'] are not used" in caplog.text


def test_load_dataset_logs_inferred_roles_of_headerless_file(write_file, caplog):
    load_dataset(write_file("B00EXAMPL1,A1SOMEBODY1,5.0,1388534400\n"))
    assert "read as item,user,rating,time" in caplog.text


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("0 5 4\n1 6 2\n", {"columns": "adjacency"}, [*zip("0011", "4526", strict=True)]),
        ("0\t5 6\n1\t8\n", {"columns": "adjacency"}, [*zip("001", "568", strict=True)]),
        ("0 5 4\n1 6 2\n", {"columns": "item,user,-"}, [("5", "0"), ("6", "1")]),
        ("who,what\nann,pen\n", {"user_column": "who", "item_column": "What"}, [("ann", "pen")]),
        ("user,item,score\nann,pen,-1\n", {"rating_column": "none"}, [("ann", "pen")]),
        ("user,item,time\nann,pen,soon\n", {"time_column": "none"}, [("ann", "pen")]),
        ("user,item,Größe\nann,pen,1\n", {"rating_column": "größe"}, [("ann", "pen")]),
        ("ann,pen\nbo,7\n", {"columns": "user,item"}, [("ann", "pen"), ("bo", "7")]),
        ("a~b\n", {"separator": "~"}, [("a", "b")]),
        ("user,item\nzoë,pen\n".encode("utf-16"), {"encoding": "utf-16"}, [("zoë", "pen")]),
    ],
)
def test_explicit_format_overrides_detection(write_file, list_rows, content, options, expected):
    assert list_rows(load_dataset(write_file(content), ReadOptions(**options)).log) == expected


def test_load_dataset_ignores_unused_columns_of_any_dtype(list_rows):
    unused_columns = {
        "a": [1j],
        "b": pd.to_timedelta([1]),
        "c": pd.period_range("2020", periods=1),
        "d": [{"k": 1}],
        "e": [b"\xff"],
        "f": pd.interval_range(0, 1),
    }
    assert list_rows(
        load_dataset(pd.DataFrame({"user": "u", "item": "a", **unused_columns})).log
    ) == [("u", "a")]
