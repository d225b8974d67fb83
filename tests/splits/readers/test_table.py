import bz2
import gzip
import io
import lzma
import zipfile

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import (
    ReadOptions,
    load_dataset,
)
from shiftrec.splits.readers import delimited, json_lines

CSV = "user,item,rating,time\nann,007,4.5,1700000001\nann,7,1,1700000000\nbo,NA,5,1700000002\n"
CSV_BODY = CSV.split("\n", 1)[1]
EXPECTED_ROWS = [("ann", "007", 1700000001), ("bo", "NA", 1700000002)]
OPTIONS = ReadOptions(min_rating=4)


EQUIVALENT_FILES = {
    "plain": CSV,
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "bom": "\ufeff" + CSV.rstrip(),
    **{f"separator {s!r}": CSV.replace(",", s) for s in ("\t", ";", "|", "::", " ", "   ", ", ")},
    **{f"headerless {s!r}": CSV_BODY.replace(",", s) for s in (",", "\t", "::", " ")},
    "decimal comma": CSV.replace(",", ";").replace("4.5", "4,5"),
    "quoted": '"' + CSV.rstrip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "quoted tabs": '"' + CSV.rstrip().replace(",", '"\t"').replace("\n", '"\n"') + '"\n',
    "title": "Our log\n\nExported:,today\n" + CSV,
    "comment": "# a comment\n" + CSV_BODY,
    "blank rows": CSV.replace("\nbo", "\n\n  \n,,,\nbo") + ",,,\n\n",
    "trailing separator": CSV.replace("\n", ",\n"),
    "trailing separator in rows": "user,item,rating,time\n" + CSV_BODY.replace("\n", ",\n"),
    "header with spaces": "User ID,Movie Id,Stars,Created At\n" + CSV_BODY,
    "recbole": "user_id:token,item_id:token,rating:float,timestamp:float\n" + CSV_BODY,
    "multiline field": 'review,user,item,rating,time\n"a,\n""b""",ann,007,4.5,1700000001\n'
    ",ann,7,1,1700000000\nx,bo,NA,5,1700000002\n",
    "literal quotes in tsv": 'note\tuser\titem\trating\ttime\n"a\tann\t007\t4.5\t1700000001\n'
    'b"\tbo\tNA\t5\t1700000002\n',
    "amazon json": '{"reviewerID": "ann", "asin": "007", "overall": 4.5, "helpful": [0, 1], '
    '"unixReviewTime": 1700000001, "reviewTime": "11 14, 2023"}\n\n'
    '{"asin": "NA", "reviewerID": "bo", "overall": 5, "unixReviewTime": 1700000002}\n',
    "amazon 2023": "user_id,asin,parent_asin,rating,timestamp\n"
    "ann,x,007,4.5,1700000001000\nbo,y,NA,5,1700000002000\n",
    "yelp": '{"user_id":"ann","business_id":"007","stars":4.5,"date":"2023-11-14 22:13:21"}\n'
    '{"user_id":"bo","business_id":"NA","stars":5,"date":"2023-11-14 22:13:22"}\n',
}


@pytest.mark.parametrize("variant", EQUIVALENT_FILES)
def test_load_dataset_returns_same_rows_for_equivalent_files(write_file, list_rows, variant):
    assert (
        list_rows(load_dataset(write_file(EQUIVALENT_FILES[variant]), OPTIONS).log) == EXPECTED_ROWS
    )


@pytest.mark.parametrize("variant", ["multiline field", "blank rows", "quoted", "amazon json"])
def test_load_dataset_returns_same_rows_when_records_span_blocks(
    write_file, list_rows, monkeypatch, variant
):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTER_COUNT", 30)
    monkeypatch.setattr(json_lines, "BLOCK_LINE_COUNT", 1)
    assert (
        list_rows(load_dataset(write_file(EQUIVALENT_FILES[variant]), OPTIONS).log) == EXPECTED_ROWS
    )


def compress_zip(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("inner/log.csv", content)
        archive.writestr("__MACOSX/._log.csv", "junk")
    return buffer.getvalue()


COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": compress_zip,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_load_dataset_reads_compressed_file_and_rejects_truncated_one(
    write_file, list_rows, suffix
):
    compressed = COMPRESSORS[suffix](CSV.encode())
    dataset = load_dataset(write_file(compressed, f"shop.csv.{suffix}"), OPTIONS)
    assert (dataset.name, list_rows(dataset.log)) == ("shop", EXPECTED_ROWS)
    with pytest.raises(ShiftrecError, match="Cannot read"):
        load_dataset(write_file(compressed[:-12], f"truncated.csv.{suffix}"))


def test_load_dataset_preserves_values_of_typed_frame_and_parquet_columns(tmp_path, list_rows):
    times = pd.to_datetime(["2023-11-14 23:13:21+01:00", None])
    frame = pd.DataFrame(
        {"userId": [2**62 + 1, 7], "item": pd.Categorical(["a", "b"]), "ts": times}
    )
    frame["clicked"] = True
    frame.to_parquet(tmp_path / "log.parquet")
    for source in (frame, frame.set_index("userId"), tmp_path / "log.parquet"):
        assert list_rows(load_dataset(source).log) == [
            (str(2**62 + 1), "a", 1700000001),
            ("7", "b", None),
        ]


ID_STRATEGY = st.text('aB07.,;|" é=#:', min_size=1, max_size=5).map(str.strip).filter(bool)


@given(
    st.lists(st.tuples(ID_STRATEGY, ID_STRATEGY), min_size=1, max_size=8), st.sampled_from(",;\t|")
)
def test_load_dataset_round_trips_csv_written_by_pandas(
    tmp_path_factory, list_rows, pairs, separator
):
    path = tmp_path_factory.mktemp("logs") / "log.csv"
    pd.DataFrame(pairs, columns=["user", "item"]).to_csv(path, sep=separator, index=False)
    assert set(list_rows(load_dataset(path).log)) == set(pairs)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user,item\n\na,b\nc\n", r"log\.csv, line 4: expected 2 fields and found 1"),
        ("user,item\na,b\nc,d,e\n", "line 3: expected 2 fields and found 3"),
        ('user,item,note\na,b,"x\ny"\n,c,z\n', "line 4: the user is empty"),
        ('user,item,note\na,b,"x\nc,d,y\n', "line 2: a quote is not closed"),
        ("user,item\na,b\nuser,item\nc,d\n", "line 3: the header is repeated"),
        ("user,item,rating\na,b,4\na,c,good\n", "line 3: the rating 'good' is not a number"),
        ("user;item;rating\na;b;1,000\n", "line 2: the rating '1,000'"),
        ("user,item,rating\na,b,inf\n", "line 2: the rating 'inf' is not finite"),
        ("0 1 1\n0 2\n1 2 1\n", "line 2: expected 3 fields"),
        ("0 1 1\n1 2\n2 2 1\n", "line 2: expected 3 fields"),
        ('{"user": "a", "item": "b"}\n{"user": "a"\n', "line 2: the line is not a JSON object"),
        ('{"user": "a", "item": "b"}\n\n{"user": "a"\n"item": "c"}\n', "line 3: the line is not a"),
        ('{"user": "a", "item": "b"}\n{"user": "a"}, {"item": "c"}\n', "line 2: the line is not a"),
        ('{"user": "a", "item": "b"}\n[{"user": "a", "item": "c"}]\n', "line 2: the line is not a"),
        pytest.param(
            '{"user": "a", "item": "b"}\n\n' * 6000 + '{"user": "a"}\n',
            "line 12001: the item is empty",
            id="second block",
        ),
        ('{"user": "a", "item": "b"}\n{"user": "a"}\n', "line 2: the item is empty"),
        ("who,what\n1,2\n3,4\n", "no user column.*`user_column`"),
        ("col1,col2\n1,2\n", "no user column.*`user_column`"),
        ("user,movie,book\n1,2,3\n", "'movie' and 'book' could each be the item"),
        ("user,item\n", "no rows"),
        ("\n", "is empty"),
        ("user,item\nzoë,a\n".encode("cp1252"), "`encoding`"),
    ],
)
def test_load_dataset_reports_location_and_cause_for_malformed_file(write_file, content, message):
    with pytest.raises(ShiftrecError, match=message):
        load_dataset(write_file(content))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "user,item"}, "List its 4 columns"),
        ({"columns": "user,user,item,-"}, "once each"),
        ({"columns": "usr,item,-,-"}, "Did you mean 'user'"),
        ({"columns": "adjacency"}, "has a header"),
        ({"time_column": "when"}, "no time column"),
        ({"item_column": "user"}, "two roles"),
        ({"time_format": "days"}, "`time_format='days'` is invalid"),
        ({"time_format": "%Q"}, "`time_format='%Q'` is invalid"),
    ],
)
def test_load_dataset_raises_when_options_contradict_file(write_file, options, message):
    with pytest.raises(ShiftrecError, match=message):
        load_dataset(write_file(CSV), ReadOptions(**options))


def test_load_dataset_raises_for_unsupported_format(write_file):
    with pytest.raises(ShiftrecError, match="CSV or Parquet"):
        load_dataset(write_file(b"\x80\x04.", "log.pkl"))


def test_load_dataset_raises_for_invalid_parquet_file(write_file):
    with pytest.raises(ShiftrecError, match="Cannot read"):
        load_dataset(write_file(CSV, "log.parquet"))


def test_header_detection_ignores_values_that_equal_optional_column_names(write_file):
    features = write_file("item,title,kind\nset,Time,Book\n", "features.csv")
    dataset = load_dataset(write_file("ann,set\nbo,history\n"), ReadOptions(item_features=features))
    assert (dataset.counts["pairs"], dataset.counts["items_with_features"]) == (2, 1)
