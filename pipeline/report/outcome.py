"""What some grids of a study found, as plain values: each row's scores, and the best row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from a3net.scoring.metrics import Metric
from pipeline.evaluation.lookup import base_of
from pipeline.evaluation.tests import Test
from pipeline.experiment.settings import varied_settings
from pipeline.experiment.studies import StudyGrid, StudyRow, choose_study
from pipeline.report.comparisons import rank, verdict_on
from pipeline.report.document import Datum
from pipeline.report.results import Results
from pipeline.storage import Location
from pipeline.tracking import synced_store


@dataclass(frozen=True)
class Outcome:
    metric: Metric
    rows: list[Datum]  # as `tune --json` prints them
    best: Datum | None  # the row with the highest mean on validation
    tied: list[str]  # shown to be within a point of it
    undecided: list[str]  # shown to be neither that nor worse

    @classmethod
    def of(cls, results: Results, grids: Sequence[StudyGrid], test: Test | None = None) -> Self:
        """A row that several grids share is listed once. Differences are from its grid's base.

        They are on the data's own split, unless `test` is given: then `scores` has that test's.
        """
        shown = {"scores": test} if test else {split.name: split for split in results.splits}
        on, rows, lines = test or results.test, list[StudyRow](), list[Datum]()
        # In the report's order, since a comparison keeps the verdict of its first table.
        gains = {(g.name, r.name): _gain(results, g, r, on) for g in results.grids for r in g.rows}
        for grid in grids:
            for row in grid.rows:
                if not any((row.name, row.settings) == (r.name, r.settings) for r in rows):
                    line: Datum = {"grid": grid.name, "name": row.name, "label": row.label}
                    line |= {"seeds": len(results.finished(row, on)), "test": None}
                    line |= {key: _scores(results, row, each) for key, each in shown.items()}
                    line["loss_rise"] = results.loss_rise(row)
                    lines.append(line | {"difference": gains[grid.name, row.name]})
                    rows.append(row)
        for line, own in zip(lines, varied_settings([row.settings for row in rows]), strict=True):
            line["settings"] = own
        if not (ranking := rank(results, rows)):
            return cls(results.metric, lines, None, [], [])
        tied, undecided = ([row.name for row in own] for own in (ranking.tied, ranking.undecided))
        return cls(results.metric, lines, lines[rows.index(ranking.best)], tied, undecided)


def _gain(results: Results, grid: StudyGrid, row: StudyRow, test: Test) -> Datum | None:
    verdicts = {m: verdict_on(results, grid, row, base_of(grid), test, m) for m in results.metrics}
    return {m.name: verdict.as_json() for m, verdict in verdicts.items() if verdict} or None


def _scores(results: Results, row: StudyRow, test: Test) -> Datum:
    means = {metric.name: results.mean(row, test, metric) for metric in results.metric.family}
    return {name: {"mean": mean.value, "stderr": mean.error} for name, mean in means.items()}


def study_outcome(
    workspace: Location, study: str, tracking_uri: str | None = None, grids: Sequence[str] = ()
) -> Outcome:
    """Of these grids, or of all. It draws nothing, and writes nothing but the sync."""
    results = Results(synced_store(workspace, tracking_uri), *choose_study(workspace, None, study))
    return Outcome.of(results, [g for g in results.grids if g.name in grids or not grids])
