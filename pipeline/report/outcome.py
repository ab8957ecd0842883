"""What some grids of a study found, as plain values: each row's scores, and the best row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from a3net.scoring.metrics import Metric
from pipeline.evaluation.tests import Test
from pipeline.experiment.settings import varied_settings
from pipeline.experiment.studies import StudyGrid, StudyRow, choose_study
from pipeline.report.comparisons import Ranking, compare_rows, pairings, rank
from pipeline.report.document import Datum
from pipeline.report.results import Results, base_of
from pipeline.storage import Location
from pipeline.tracking import synced_store


@dataclass(frozen=True)
class Outcome:
    metric: Metric
    rows: list[Datum]  # as `tune --json` prints them
    ranking: Ranking | None

    @classmethod
    def of(cls, results: Results, grids: Sequence[StudyGrid], test: Test | None = None) -> Self:
        """A row that several grids share is listed once. Differences are from its grid's base.

        They are on the data's own split, unless `test` is given: then `scores` has that test's.
        """
        rows: list[StudyRow] = []
        described, on = [], test or results.test
        for grid in grids:
            compared = compare_rows(results, pairings(results, grid, on)["differences"], on)
            gains = {c.row.name: c.as_json() for c in compared if c.reference is base_of(grid)}
            for row in grid.rows:
                if not any((row.name, row.settings) == (r.name, r.settings) for r in rows):
                    rows.append(row)
                    line: Datum = {"grid": grid.name, "name": row.name, "label": row.label}
                    line |= {"seeds": len(results.finished(row, on)), "test": None}
                    for key, each in (
                        [("scores", test)] if test else [(s.name, s) for s in results.splits]
                    ):
                        means = {m.name: results.mean(row, each, m) for m in results.metric.family}
                        line[key] = {
                            k: {"mean": m.value, "stderr": m.error} for k, m in means.items()
                        }
                    described.append(line | {"difference": gains.get(row.name)})
        for line, settings in zip(
            described, varied_settings([r.settings for r in rows]), strict=True
        ):
            line["settings"] = settings
        return cls(results.metric, described, rank(results, rows))

    @property
    def best(self) -> Datum | None:
        return next(
            (r for r in self.rows if self.ranking and r["name"] == self.ranking.best.name), None
        )


def study_outcome(
    workspace: Location, study: str, tracking_uri: str | None = None, grids: Sequence[str] = ()
) -> Outcome:
    """Of these grids, or of all. It draws nothing, and writes nothing but the sync."""
    results = Results(synced_store(workspace, tracking_uri), *choose_study(workspace, None, study))
    return Outcome.of(results, [g for g in results.grids if g.name in grids or not grids])
