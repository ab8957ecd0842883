"""The report: the paper's tables and figures from a study's runs, with honest intervals."""

from pipeline.report.document import Report
from pipeline.report.files import PAGE, report_folder, summary
from pipeline.report.publishing import publish_studies
from pipeline.report.writing import StudySummary, summarize_study, write_report

__all__ = [
    "PAGE",
    "Report",
    "StudySummary",
    "publish_studies",
    "report_folder",
    "summarize_study",
    "summary",
    "write_report",
]
