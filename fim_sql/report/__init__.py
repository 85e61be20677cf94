"""The report of a run: one model (`model.Report`), rendered as an offline HTML page or as a workbook."""

from fim_sql.config.locations import Location
from fim_sql.config.queries import ReportConfig
from fim_sql.errors import UsageError, format_argument
from fim_sql.report.html import render_page
from fim_sql.report.model import Report
from fim_sql.report.workbook import build_sheets
from fim_sql.storage.export import replace_file
from fim_sql.storage.result_store import ResultStore
from fim_sql.storage.run import Run
from fim_sql.storage.workbook import write_sheets


def write_report(run: Run, store: ResultStore, config: ReportConfig) -> Location:
    """Replace `config.out` atomically with the page or the workbook, as its extension says."""
    if config.out is None:
        raise UsageError("Missing `out`: give `out='report.html'` or `out='report.xlsx'`.")
    extension = config.out.suffix.lower()
    if extension not in (".html", ".htm", ".xlsx"):
        raise UsageError(
            f"Unsupported extension {extension!r} in {format_argument('out', config.out)}; "
            "expected .html for a page or .xlsx for a workbook."
        )
    with replace_file(config.out) as temp_path:
        if extension == ".xlsx":
            write_sheets(build_sheets(Report(run, store, config)), temp_path, run.engine.temp_directory.path)
        else:
            temp_path.write_text(render_page(run, store, config), encoding="utf-8")
    return config.out
