import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from markupsafe import Markup

from shiftrec.reports.formatting import replace_unprintable
from shiftrec.reports.tables.base import Cell, Column, Table
from shiftrec.reports.tables.plain import format_csv_table, format_markdown_table


def test_csv_table_has_stored_numbers_and_escaped_names(full_results, full_report, special_names):
    path = full_report / "tables/r-d-5-i-100-popularity-iid-scores.csv"
    table = pd.read_csv(path, index_col="Model")
    stored = pd.read_parquet(full_results / "results.parquet").query(
        "model == 'lightgcn' and split == 'split-0' and severity == 0.5 and metric == 'recall@20'"
    )
    iid, ood = stored.groupby("test")["value"].mean()
    assert float(table.at["LightGCN", "Recall@20 Drop %"]) == pytest.approx(100 * (iid - ood) / iid)
    assert table.at["MF", "Recall@20 OOD"] == "failed"
    assert {f"'{special_names[0]}", *special_names[1:]} < set(table.index)


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@a", "\t=1", " =1", "\r=1"])
def test_csv_table_escapes_text_with_formula_prefix(name):
    table = Table("t", "", [Column(name, [Cell(name)])], {"Split": name})
    header, row = format_csv_table(table).splitlines()
    assert all(field.startswith("\"'") for field in [header.split(",")[1], *row.split(",")])


@given(st.text("ab \\`*_[]()<>|~&$#!;\n", min_size=1))
def test_markdown_table_renders_any_name_literally(name):
    markdown = format_markdown_table(Table("t", "", [Column("Model", [Cell(f"x{name}x")])]))
    (cell,) = re.findall("<td[^>]*>(.*)</td>", MarkdownIt().enable("table").render(markdown))
    assert "<" not in cell and Markup(cell).unescape() == f"x{replace_unprintable(name)}x"
