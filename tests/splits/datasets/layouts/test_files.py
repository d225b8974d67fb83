import re

import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import ReadOptions, load_dataset


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["absent.txt:role=test"], "absent.txt, which does not exist"),
        (["extra.txt:encoding=cp1252"], "extra.txt, which is not read"),
        (["extra.txt:rol=test"], "Did you mean 'role'"),
        (["extra.txt"], "NAME:KEY=VALUE"),
        (
            ["extra.txt:role=social:columns=user,friend,time"],
            re.escape("`files={'extra.txt': {'columns': 'VALUE'}}`"),
        ),
    ],
)
def test_load_dataset_raises_for_invalid_file_options(load_partitions, files, message):
    with pytest.raises(ValueError, match=message):
        load_partitions("train.txt", "extra.txt", files=files)


def test_read_file_uses_columns_and_encoding_of_each_file(write_directory, list_rows):
    contents = {
        "a.txt": "é;zoë;x\n".encode("cp1252"),
        "b.txt": "to,who\nbo,zoë\n".encode("utf-16"),
        "c.txt": "e1 é by\n",
        "d.txt": "4.5|é\n",
        "e.txt": "zoë,f,0\n",
    }
    files = [
        "a.txt:role=log:columns=item,user,-:encoding=cp1252",
        "b.txt:role=social:columns=user=who,friend=to:encoding=utf-16",
        "c.txt:role=kg:columns=tail,head,relation",
        "d.txt:role=item_features:columns=price,item",
        "e.txt:role=unbiased:columns=user,item,rating",
    ]
    dataset = load_dataset(write_directory(contents), ReadOptions(files=files))
    assert list_rows(dataset.log) == [("zoë", "é")]
    assert list_rows(dataset.side.social) == [("zoë", "bo")]
    assert list_rows(dataset.side.knowledge) == [("é", "by", "e1")]
    assert dataset.side.item_features.to_dict("records") == [{"item": "é", "price": 4.5}]
    assert list_rows(dataset.unbiased) == [("zoë", "f", False)]


def test_read_file_adds_no_files_hint_when_error_names_no_format_parameter(write_directory):
    directory = write_directory({"train.csv": "user,item,rating\nu,a,good\n"})
    with pytest.raises(ShiftrecError, match=r"is not a number\. Correct or remove that row\.$"):
        load_dataset(directory)
