import pandas as pd
import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import FileFormat, read_predictions


@pytest.mark.parametrize(
    "content",
    [
        "user,item,score\nu,7,0.2\nu,007,0.9\nu,NA,-inf\n",
        "Rank;Item ID;User ID\n2;7;u\n1;007;u\n3;NA;u\n",
        "user,item,rank,score\nu,7,2,0.2\nu,007,1,0.9\nu,NA,3,0.1\n",
        "u Q0 7 2 0.2 run\nu Q0 007 1 0.9 run\nu Q0 NA 3 0.1 run\n",
        "u\tQ0\t7\t0\t0.2\trun\nu\tQ0\t007\t0\t0.9\trun\nu\tQ0\tNA\t0\t0.1\trun\n",
        "user,item,rank,score\nu,NA,3,0.5\nu,7,2,0.5\nu,007,1,0.5\n",
        "user,item,rank,score\nu,NA,3,0.1\nu,7,2,inf\nu,007,1,inf\n",
        *(
            "".join(f"u {iteration} {row} {tag}\n" for row in ("7 2 0.2", "007 1 0.9", "NA 3 0.1"))
            for iteration, tag in [("1", "run"), ("Q0", "bpr,k=64"), ("Q0", "rank")]
        ),
    ],
)
def test_read_predictions_gives_better_items_higher_scores_in_every_format(write_file, content):
    ranked = read_predictions(write_file(content)).sort_values("score", ascending=False)
    assert list(ranked) == ["user", "item", "score"]
    assert list(ranked["item"]) == ["007", "7", "NA"]


@pytest.mark.parametrize(
    ("content", "file_format"),
    [
        ("0.5;é;u\n", {"columns": "score,item,user"}),
        ("p,what,who\n0.5,é,u\n", {"columns": "user=who,item=what,score=p"}),
        ("p,what,who\n0.5,é,u\n", {"columns": "score,item,user", "header": True}),
        ("user,item,score\nu,é,0.5\n".encode("cp1252"), {"encoding": "cp1252"}),
    ],
)
def test_read_predictions_uses_explicit_file_format(write_file, list_rows, content, file_format):
    assert list_rows(read_predictions(write_file(content), FileFormat(**file_format))) == [
        ("u", "é", 0.5)
    ]


def test_read_predictions_converts_frame_ids_to_strings(list_rows):
    frame = pd.DataFrame({"user": [1], "item": [2], "score": [0.1 + 0.2]})
    assert list_rows(read_predictions(frame)) == [("1", "2", 0.1 + 0.2)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2,3\n1,4,5\n", "header user,item,score or user,item,rank"),
        ("user,item,score\nu,a,inf\nu,b,inf\n", "line 3: .* several scores of 'inf'"),
        ("user,item\nu,a\n", "no score column"),
        ("user,item,score\nu,a,1\nu,a,2\n", "line 3: this user already has item 'a'"),
        ("user,item,score\nu,a,1\nu,b,nan\n", "line 3: the score is missing"),
        ("user,item,rank,score\nu,a,1,0.1\nu,b,2,0.7\n", "line 3: .* a better rank"),
    ],
)
def test_read_predictions_raises_for_ambiguous_or_invalid_file(write_file, content, message):
    with pytest.raises(ShiftrecError, match=message):
        read_predictions(write_file(content))
