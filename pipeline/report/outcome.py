"""What some grids of a study found, in short: each row's scores, and the best row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from pipeline.experiment.studies import StudyGrid, StudyRow
from pipeline.report.comparisons import Ranking, against_base, rank
from pipeline.report.gold import KINDS
from pipeline.report.results import Results
from pipeline.report.verdicts import Verdicts


@dataclass(frozen=True)
class Outcome:
    rows: list[dict[str, Any]]  # as `tune --json` prints them
    ranking: Ranking | None

    @classmethod
    def of(cls, results: Results, grids: Sequence[StudyGrid]) -> Self:
        """A row that several grids share is listed once."""
        rows: list[StudyRow] = []
        described = []
        for grid in grids:
            compared = against_base(results, grid)
            gains = {c.row.name: c.verdicts for c in compared if c.reference.name == grid.base}
            for row in grid.rows:
                if not any((row.name, row.settings) == (r.name, r.settings) for r in rows):
                    rows.append(row)
                    described.append(_describe(results, grid, row, gains.get(row.name)))
        return cls(described, rank(results, rows))

    @property
    def best(self) -> dict[str, Any] | None:
        return next((r for r in self.rows if self.ranking and r["name"] == self.ranking.best), None)

    @property
    def sentence(self) -> str:
        if not (self.ranking and self.best):
            return "No run has finished, so there is no best row."
        name, tied = self.ranking.best, self.ranking.tied
        text = f"Best on validation: {name}, with {self.best['validation']['fuzzy']['mean']:.2f}"
        text += " Fuzzy F1."
        if len(tied) > 2 and len(tied) == len(self.rows) - 1:
            text += f" But all {len(self.rows)} rows tie: none is significantly worse."
        elif tied:
            text += f" It ties with {', '.join(tied)}: no significant difference."
        elif len(self.rows) > 1:
            text += " Every other finished row is significantly worse."
        if self.best["seeds"] == 1 and len(self.rows) > 1:
            text += " With one seed, this allows for other questions but not for other seeds."
        return text


def _describe(
    results: Results, grid: StudyGrid, row: StudyRow, gains: Verdicts | None
) -> dict[str, Any]:
    described: dict[str, Any] = {"grid": grid.name, "name": row.name, "label": row.label}
    described |= {"seeds": len(results.finished(row.runs)), "validation": None, "test": None}
    for split in results.splits:
        means = {kind: results.mean(row, f"{split}/{kind}/f1") for kind in KINDS}
        described[split] = {k: {"mean": m.value, "stderr": m.error} for k, m in means.items()}
    found = {kind: verdict.as_json() for kind, verdict in (gains or {}).items() if verdict}
    return described | {"difference": found or None}
