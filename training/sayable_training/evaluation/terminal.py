"""The report as text: a table for the terminal, and one in Markdown for an adapter's card."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sayable_training.evaluation.report import BASE, Measure, Report, Result

_MARKS = {"pass": ("  ok    ", "green"), "unsure": ("  ?     ", "yellow"), "fail": ("  FAIL  ", "red")}
_VERDICT_STYLES = {"push": "bold green", "unsure": "bold yellow", "do not push": "bold red"}
_CHANGE_STYLES = {1: "green", 0: "", -1: "red"}
_LOG_WIDTH = 240


def print_report(report: Report) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = _LOG_WIDTH
    console.print(f"{report.base_model}, {report.prompts} prompts, temperature {report.settings['temperature']}")
    console.print(_table(report, "Mean (95% interval)", list(report.results), is_change=False))
    if others := [name for name in report.results if name != BASE]:
        console.print(_table(report, "Change from the base", others, is_change=True))
    for note in report.notes:
        console.print(note, style="yellow")
    for name, verdict in report.verdicts.items():
        console.print(f"\n{verdict.headline(name)}", style=_VERDICT_STYLES[verdict.decision])
        for finding in verdict.findings:
            console.print(Text.assemble(_MARKS[finding.status], finding.text))


def markdown_table(report: Report) -> str:
    names = [name.replace("|", r"\|") for name in report.results]
    rows = [["Mean (95% interval)", "Prompts", *names], ["---"] * (len(names) + 2)]
    for measure in report.measures:
        cells = [_cell(measure, result, is_change=False).plain for result in report.results.values()]
        rows.append([measure.title, str(report.count(measure)), *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _table(report: Report, title: str, names: list[str], *, is_change: bool) -> Table:
    table = Table(title, "n", *names, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for column in table.columns:
        column.overflow = "fold"  # a narrow terminal must not drop digits
    for measure in report.measures:
        cells = [_cell(measure, report.results[name], is_change=is_change) for name in names]
        table.add_row(measure.title, str(report.count(measure)), *cells)
    return table


def _cell(measure: Measure, result: Result, *, is_change: bool) -> Text:
    figure = (result.differences if is_change else result.estimates).get(measure.key)
    if figure is None:
        return Text("-")
    value = measure.show_change(figure.value) if is_change else measure.show(figure.value)
    style = _CHANGE_STYLES[figure.sign * measure.better] if is_change else ""
    return Text.assemble((value, style), " ", (measure.show_interval(figure), "dim"))
