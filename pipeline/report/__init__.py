"""The report: the paper's tables and figures from a study's runs, with honest intervals."""

from pipeline.report.document import PAGE, Report
from pipeline.report.files import report_folder, summary
from pipeline.report.outcome import Outcome, study_outcome
from pipeline.report.publishing import publish_studies
from pipeline.report.writing import StudySummary, summarize_study, write_report

__all__ = [
    "PAGE",
    "Outcome",
    "Report",
    "StudySummary",
    "publish_studies",
    "report_folder",
    "study_outcome",
    "summarize_study",
    "summary",
    "write_report",
]
