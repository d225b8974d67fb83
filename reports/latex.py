"""LaTeX tables, figure floats and BibTeX entries, which require only booktabs and graphicx."""

import re
import unicodedata
from collections.abc import Iterable

from ..common.citations import Citation
from .formatting import replace_unprintable
from .page_styles import PageStyle
from .tables.base import Cell, Table

# These replacements print the character itself in both the OT1 and T1 font encodings.
SYMBOLS = {
    **{symbol: f"\\{symbol}" for symbol in "&%#_{}"},
    **{symbol: f"{{{symbol}}}" for symbol in "[]*"},
    **{symbol: f"${symbol}$" for symbol in "<>|"},
    **{symbol: rf"\texttt{{\symbol{{{ord(symbol)}}}}}" for symbol in '\\~^"$'},
    "`": "{`}",
    "±": r"$\pm$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "→": r"$\rightarrow$",
    "∞": r"$\infty$",
    "\N{MINUS SIGN}": "$-$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{EN DASH}": "{--}",
    "\N{EM DASH}": "{---}",
    "\N{RIGHT SINGLE QUOTATION MARK}": "{'}",
}
GREEK_LETTER_NAME = re.compile(
    "GREEK (?:SMALL LETTER (?!OMICRON)([A-Z]+)"
    "|CAPITAL LETTER (GAMMA|DELTA|THETA|LAMDA|XI|PI|SIGMA|UPSILON|PHI|PSI|OMEGA))"
)
# pdfLaTeX typesets these letters, and ASCII letters with these accents, in any font encoding.
SUPPORTED_LETTERS = "ßæÆœŒøØłŁ"
SUPPORTED_ACCENTED_LETTER = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")
POINTS_PER_CHARACTER, POINTS_PER_COLUMN = 4.0, 8.0
LATEX_BY_RANK = {0: "%s", 1: r"\textbf{%s}", 2: r"\underline{%s}"}


def escape_latex(text: str) -> str:
    """Return LaTeX source that prints `text` literally, without ligatures."""
    normalized = unicodedata.normalize("NFC", replace_unprintable(text))
    return re.sub(r"([-',])(?=\1)", r"\1{}", "".join(map(_escape_character, normalized)))


def escape_paragraph(text: str) -> str:
    """Return `escape_latex(text)`, with optional line breaks inside very long words."""
    pieces = re.split(r"(\S{16})(?=\S{4})", text)
    return "".join(
        escape_latex(piece) + r"\allowbreak{}" * (index % 2) for index, piece in enumerate(pieces)
    )


def format_table_float(table: Table, label: str, page_style: PageStyle) -> str:
    """Return a float with the label tab:`label`, which spans both columns if it needs to."""
    lines = [r"\toprule"]
    if table.groups:
        lines.append(
            _format_row(
                rf"\multicolumn{{{column_count}}}{{c}}{{{escape_latex(title)}}}"
                for title, column_count in table.groups
            )
        )
        end = 0
        for title, column_count in table.groups:
            end += column_count
            lines += [rf"\cmidrule(lr){{{end - column_count + 1}-{end}}}"] if title else []
    lines += [_format_row(escape_latex(column.title) for column in table.columns), r"\midrule"]
    lines += [_format_row(map(_format_cell, row)) for row in table.rows]
    alignment = "".join("r" if column.is_numeric else "l" for column in table.columns)
    body = [
        r"\setlength{\belowcaptionskip}{4pt}",
        _format_caption(table.caption, f"tab:{label}"),
        r"\footnotesize\setlength{\tabcolsep}{4pt}",
        # This shrinks a table that is too wide for the page, and never enlarges one.
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        *lines,
        r"\bottomrule",
        r"\end{tabular}}",
    ]
    return _format_float("table", _estimate_width_points(table) > page_style.column_points, body)


def format_figure_float(label: str, caption: str, is_wide: bool) -> str:
    """Return a float that includes figures/`label`.pdf, with the label fig:`label`."""
    graphic = rf"\includegraphics{{figures/{label}.pdf}}"
    return _format_float("figure", is_wide, [graphic, _format_caption(caption, f"fig:{label}")])


def format_bibtex(citations: Iterable[Citation]) -> str:
    """Return one entry per distinct key, sorted by key."""
    entries = []
    for key, citation in sorted({citation.key: citation for citation in citations}.items()):
        entry_type, venue_field = (
            ("article", "journal") if citation.journal else ("inproceedings", "booktitle")
        )
        fields = {
            "author": escape_latex(citation.authors),
            "title": f"{{{escape_latex(citation.title)}}}",
            venue_field: escape_latex(citation.venue),
            "year": citation.year,
        }
        body = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
        entries.append(f"@{entry_type}{{{key},\n{body}}}\n")
    return "\n".join(entries)


def _escape_character(character: str) -> str:
    if character.isascii() or character in SYMBOLS or character in SUPPORTED_LETTERS:
        return SYMBOLS.get(character, character)
    decomposed = unicodedata.normalize("NFD", character)
    if ord(character) < 0x180 and SUPPORTED_ACCENTED_LETTER.fullmatch(decomposed):
        return character
    greek = GREEK_LETTER_NAME.fullmatch(unicodedata.name(character, ""))
    if greek and "\N{GREEK CAPITAL LETTER ALPHA}" <= character <= "\N{GREEK SMALL LETTER OMEGA}":
        name = greek[1].lower() if greek[1] else greek[2].title()
        return f"$\\{name.replace('amda', 'ambda')}$"
    # XeLaTeX and LuaLaTeX accept any character. pdfLaTeX would fail, so it prints the code point.
    return rf"\ifdefined\Umathchar {character}\else{{[U+{ord(character):04X}]}}\fi{{}}"


def _format_cell(cell: Cell) -> str:
    source = LATEX_BY_RANK[cell.rank] % escape_latex(cell.text)
    if cell.std:
        source += rf"{{\scriptsize\,$\pm${cell.std}}}"
    if cell.problems:
        source += rf"\textsuperscript{{({cell.problem_marks})}}"
    if cell.significance_mark:
        # The mark has zero width, so that the digits of a column stay aligned.
        source += rf"\rlap{{\scriptsize{escape_latex(cell.significance_mark)}}}"
    return source


def _format_row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _format_caption(text: str, label: str) -> str:
    return rf"\caption{{{escape_paragraph(text)}}}\label{{{label}}}"


def _format_float(kind: str, is_wide: bool, body: Iterable[str]) -> str:
    environment = f"{kind}*" if is_wide else kind
    lines = [
        rf"\begin{{{environment}}}[tp]",
        r"\sloppy\centering",
        *body,
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def _estimate_width_points(table: Table) -> float:
    character_counts = [
        max(len(column.title), *(len(cell.text + cell.annotations) for cell in column.cells))
        for column in table.columns
    ]
    return sum(POINTS_PER_COLUMN + POINTS_PER_CHARACTER * count for count in character_counts)
