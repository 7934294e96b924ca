"""The tables as Parquet, CSV, Markdown and LaTeX. What users typed stays text in each."""

from collections.abc import Iterable
from pathlib import Path
from textwrap import fill

import polars as pl

from brainpro.evaluation.notes import MARKDOWN
from brainpro.evaluation.results import Results
from brainpro.evaluation.tables import LEGEND, Table, introduction, tables_of
from brainpro.store.index import write_table
from brainpro.text import escaped_line, markdown_table, printable

# A spreadsheet runs a cell that starts like this, even in quotes.
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"  # noqa: RUF001
_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_LATEX = str.maketrans(
    {letter: rf"\{letter}" for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    | {'"': r"\texttt{\char34}", "`": r"\textasciigrave{}"}
    # After the end of a row these would be read as its options.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)


def write_results(folder: Path, results: Results) -> None:
    long = {
        "results": results.scores,
        "subjects": results.subjects(),
        "comparisons": results.comparisons(),
    }
    for name, table in long.items():
        write_table(folder / f"{name}.parquet", table)
        inert(table).write_csv(folder / f"{name}.csv", include_bom=True)
    tables = tables_of(results)
    for name, render in {MARKDOWN: _markdown, "results.tex": _latex}.items():
        (folder / name).write_text(render(results, tables), encoding="utf-8")


def inert(table: pl.DataFrame) -> pl.DataFrame:
    """Put `'` before text that a spreadsheet would run. A number, such as -1, runs nothing."""
    joined = table.with_columns(pl.col(pl.List(pl.String)).list.join(", "))
    text = pl.col(pl.String)
    quoted = text.str.replace(_FORMULA, "'$1")
    return joined.with_columns(pl.when(text.str.contains(_NUMBER)).then(text).otherwise(quoted))


def _paragraph(lines: Iterable[str]) -> str:
    return "\n".join(map(escaped_line, lines))


def _markdown(results: Results, tables: list[Table]) -> str:
    parts = [f"# Results of the {results.notes.profile} profile", _paragraph(introduction(results))]
    for table in tables:
        rows = [[escaped_line(model), *cells] for model, *cells in table.rows]
        parts += [f"## {table.title}", fill(table.verdict, 100, break_on_hyphens=False)]
        parts += [_paragraph(table.notes), markdown_table([table.header, *rows])]
    return "\n\n".join(filter(None, [*parts, fill(LEGEND, 100)])) + "\n"


def _tex(text: str) -> str:
    return printable(text).translate(_LATEX).replace("--", "-{}-")


def _latex(results: Results, tables: list[Table]) -> str:
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    lines += [f"% {printable(each)}" for each in (*introduction(results), LEGEND)]
    for table in tables:
        header, *rows = (" & ".join(map(_tex, row)) + r" \\" for row in (table.header, *table.rows))
        caption = " ".join(filter(None, [f"{table.title}.", table.verdict, *table.notes]))
        lines += [
            "",
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{_tex(caption)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"
