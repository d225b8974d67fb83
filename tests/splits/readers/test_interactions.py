import pandas as pd
import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import ReadOptions, load_dataset


@pytest.mark.parametrize(
    "content",
    [
        "0:1 2\n1:3\n",
        "0: 1 2\n1: 3\n",
        "0:1,2\n1:3\n",
        "0:1\n0:2\n1:3\n",
        "user_procid\titem_procid\n0\t1\n0\t2\n1\t3\n",
        "RawUserID,item_index\n0,1\n0,2\n1,3\n",
        "user,item_raw_id,item_id\n0,x,1\n0,y,2\n1,z,3\n",
        "user,items\n0,1 2\n1,3\n",
        'user,history\n0,"[0, 0, 1, 2]"\n1,"[0, 0, 0, 3]"\n',
        "user,item,history\n0,1,new customer\n0,2,old customer\n1,3,\n",
        "user,item,items\n0,1,7\n0,2,7\n1,3,8\n",
    ],
)
def test_load_dataset_returns_same_pairs_for_list_and_table_layouts(write_file, list_rows, content):
    assert list_rows(load_dataset(write_file(content)).log) == [("0", "1"), ("0", "2"), ("1", "3")]


def test_load_dataset_keeps_colon_inside_id(write_file, list_rows):
    assert list_rows(load_dataset(write_file("u:0 a\nu:0 b\n")).log) == [("u:0", "a"), ("u:0", "b")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0 1:5 2:4\n1 3:1\n", "with a colon"),
        ("0|1 2\n1|4\n2|5\n", "is a list of ids"),
        ("0 -> 1 2\n1 -> 3\n", "'->' after each user. Pass `separator='->'`"),
        ("0,1,2,3\n1,4\n2,5,6\n", "`columns='adjacency'`"),
    ],
)
def test_load_dataset_raises_for_unsupported_list_syntax(write_file, content, message):
    with pytest.raises(ShiftrecError, match=message):
        load_dataset(write_file(content))


def test_load_dataset_reads_arrow_lists_with_options_that_the_error_suggests(write_file, list_rows):
    options = ReadOptions(separator="->", columns="adjacency")
    dataset = load_dataset(write_file("0 -> 1 2\n1 -> 3\n"), options)
    assert list_rows(dataset.log) == [("0", "1"), ("0", "2"), ("1", "3")]


@pytest.mark.parametrize(
    ("column", "labels", "options"),
    [
        ("x_label", [0, 0, 1, 2], {}),
        ("Split", ["Train", "train", "dev", "TEST"], {}),
        ("fold", ["train", "train", "valid", "test_iid"], {"columns": "part=fold"}),
    ],
)
def test_partition_column_defines_predefined_split(column, labels, options):
    frame = pd.DataFrame({"user": "u", "item": list("abcd"), column: labels})
    partitions = load_dataset(frame, ReadOptions(**options)).given
    items = {name: "".join(partition["item"]) for name, partition in partitions.items()}
    assert items == {"train": "ab", "valid_iid": "c", "test_iid": "d"}


def test_partition_column_is_logged_as_unused_when_labels_are_unknown(write_file, caplog):
    assert not load_dataset(write_file("user,item,rating,split\nu,a,1,A\nu,b,1,B\n")).given
    assert "['split'] are not used" in caplog.text


@pytest.mark.parametrize(
    ("column", "days", "has_time"),
    [("t_dat", "1234", True), ("InvoiceDay", "1234", True), ("released", "1212", False)],
)
def test_date_column_is_read_as_time_unless_constant_per_item(column, days, has_time):
    dates = [f"2021-03-0{day}" for day in days]
    frame = pd.DataFrame({"user": list("uuvv"), "item": list("abab"), column: dates})
    assert ("time" in load_dataset(frame).log) == has_time


def test_unbiased_file_is_read_when_it_omits_skipped_columns(write_file, list_rows):
    unbiased = write_file("b,u,5\nc,u,1\n", "random.txt")
    options = ReadOptions(columns="item,user,-,rating", unbiased=unbiased, min_rating=4)
    dataset = load_dataset(write_file("a,u,0,5\n"), options)
    assert list_rows(dataset.unbiased) == [("u", "b", True), ("u", "c", False)]
