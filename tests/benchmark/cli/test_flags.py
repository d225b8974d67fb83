import pytest

from shiftrec.benchmark.cli.flags import replace_parameters


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Lower `core`.", "Lower --core."),
        (
            "Pass `min_rating=4` or `time_column='none'`.",
            "Pass --min-rating 4 or --time-column none.",
        ),
        ("`header=False`, `drop_untimed=True`", "--no-header, --drop-untimed"),
        ("`time_format='%d %b'`", "--time-format '%d %b'"),
        ("`severities=[0, 1]`", "--severities 0,1"),
        ("`social=FILE`", "--social FILE"),
        ("`settings={'lr': 0.01, 'dim': 8}`", "--set lr=0.01 --set dim=8"),
        ("`files={'a.txt': {'role': 'kg', 'header': False}}`", "--file a.txt:role=kg:header=False"),
        ("`interactions` and `a b` are no options.", "`interactions` and `a b` are no options."),
    ],
)
def test_replace_parameters_formats_command_line_options(message, expected):
    assert replace_parameters(message) == expected
