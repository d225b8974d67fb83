import pytest

from shiftrec.splits import ReadOptions


def test_read_options_parses_file_strings_like_mappings():
    options = ReadOptions(
        files=["a.txt:role=kg:columns=head,tail,relation", "a.txt:time-format=ms"]
    )
    expected = {"a.txt": {"role": "kg", "columns": "head,tail,relation", "time_format": "ms"}}
    assert options == ReadOptions(files=expected)


def test_read_options_normalizes_encoding_and_tab_separator():
    options = ReadOptions(encoding="UTF8", separator="tab")
    assert (options.encoding, options.separator) == ("utf-8", "\t")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"core": 0}, "core"),
        ({"min_rating": float("nan")}, "finite"),
        ({"encoding": "utf-9"}, "unknown encoding: utf-9"),
        ({"minimum_rating": 4}, "minimum_rating"),
    ],
)
def test_read_options_raises_value_error_for_invalid_field(options, message):
    with pytest.raises(ValueError, match=message):
        ReadOptions(**options)
