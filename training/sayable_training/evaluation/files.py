"""The report as JSON and as one HTML page."""

import dataclasses
import json
from pathlib import Path

from sayable_training.evaluation.page import render_page
from sayable_training.evaluation.report import Report

JSON_NAME = "report.json"
HTML_NAME = "report.html"


def write_report(report: Report, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / JSON_NAME).write_text(json.dumps(dataclasses.asdict(report), indent=1), encoding="utf-8")
    (folder / HTML_NAME).write_text(render_page(report), encoding="utf-8", errors="replace")
