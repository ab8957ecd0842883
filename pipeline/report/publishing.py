"""Gives a study's parent run in MLflow its summary table, figures and report."""

from collections.abc import Mapping

from a3net import __version__
from a3net.errors import InputError
from pipeline.console import warn
from pipeline.data.dataset import open_dataset
from pipeline.experiment.runs import digest
from pipeline.experiment.settings import flatten
from pipeline.experiment.studies import StudyRecord, all_studies
from pipeline.report import escaping
from pipeline.report.compose import compose
from pipeline.report.document import PAGE, Report
from pipeline.report.files import as_csv, markdown_table, render
from pipeline.report.outcome import Outcome
from pipeline.report.results import Results
from pipeline.tracking import Store, TrackedRun
from pipeline.tracking.store import cause_of

_NOTE = "mlflow.note.content"
_LONGEST_NOTE = 5000


def publish_studies(store: Store) -> None:
    """Bring each study's parent up to date."""
    try:
        studies = all_studies(store.workspace) if store.takes_artifacts else []
    except InputError:
        return  # the sync has warned of it
    records = store.records() if studies else {}
    for study in studies:
        has_results = any(id in records and records[id].done for id in study.run_ids)
        if has_results and store.parent(study).tags.get("report") != _state(study, records):
            try:
                results = Results(store, open_dataset(store.workspace, study.data_id), study)
                report = compose(results, store.workspace / "report")
            except InputError as error:
                warn(f"Study {study.id} has no current report in MLflow. {error}")
            else:
                publish(results, report, render(report))


def publish(results: Results, report: Report, files: Mapping[str, bytes]) -> None:
    """A failure here costs no result, so it is only a warning."""
    if results.study and results.store.takes_artifacts:
        try:
            _publish(results, results.study, report, files)
        except Exception as error:  # MLflow passes on those of SQLAlchemy, requests and others
            warn(f"The report was not copied to MLflow: {cause_of(error)}.")


def _publish(
    results: Results, study: StudyRecord, report: Report, files: Mapping[str, bytes]
) -> None:
    store, parent = results.store, results.store.parent(study)
    outcome = Outcome.of(results, results.grids)
    lines = [{k: v for k, v in flatten(row).items() if v is not None} for row in outcome.rows]
    # MLflow shows the page in a frame that allows no downloads, so its files go beside it.
    artifacts = {PAGE: files[PAGE]} | {n: files[n] for n in files if n.endswith((".png", ".pdf"))}
    artifacts["summary.csv"] = as_csv(lines, report.identity)
    tables = (name for name in files if name.endswith((".csv", ".tex")) and name != "report.tex")
    artifacts |= {f"tables/{name}": files[name] for name in tables}
    if not store.log_files(parent.key, artifacts):
        return
    tags = {}
    if best := outcome.best:
        tags["best"] = best["name"]
        for split in results.splits:
            for metric in results.metric.family:
                key, score = split.key(metric), best[split.name][metric.name]["mean"]
                if score is not None and parent.metrics.get(key) != score:
                    store.client.log_metric(parent.key, key, score)
    # A description that the user has written or edited is kept.
    if _NOTE not in parent.tags or digest(parent.tags[_NOTE]) == parent.tags.get("note"):
        note = _note(report)
        tags |= {_NOTE: note, "note": digest(note)}
    for key, value in (tags | {"report": _state(study, results.records)}).items():
        store.client.set_tag(parent.key, key, value)


def _note(report: Report) -> str:
    note = escaping.markdown(f"{''.join(report.headlines[:1])[:1000]} {report.provenance}")
    for section in report.sections:
        if section.grid:
            table = section.tables[0]
            more = f"\n\n### {escaping.markdown(table.heading)}\n\n{markdown_table(table)}"
            note += more if len(note + more) < _LONGEST_NOTE else ""
    return note


def _state(study: StudyRecord, records: Mapping[str, TrackedRun]) -> str:
    done = [r.tags["state"] for id in sorted(study.run_ids) if (r := records.get(id)) and r.done]
    return digest([__version__, study.model_dump(mode="json", exclude={"updated"}), done])
