"""The table of runs that belong to no study, such as those of `train`."""

import json
from collections.abc import Sequence

from pipeline.experiment.settings import Settings
from pipeline.experiment.studies import Study
from pipeline.report import paper
from pipeline.report.document import (
    Cell,
    Datum,
    Section,
    Table,
    finish_scores,
    mean_cell,
    mean_datum,
)
from pipeline.report.flags import explained, flag_datum, flagged
from pipeline.report.gold import KINDS
from pipeline.report.overview import listed
from pipeline.report.results import Results, mean_of
from pipeline.tracking import Record
from pipeline.tracking.parents import planned_runs


def single_runs_section(results: Results, studies: Sequence[Study]) -> Section | None:
    # A study's own tables show the runs of its unrequested grids too. Other studies' are not shown.
    elsewhere = planned_runs(results.study).union(*(planned_runs(s, True) for s in studies))
    groups: dict[tuple[str, str], list[Record]] = {}
    for id, record in results.records.items():
        if record.tags["data.id"] == results.dataset.id and not (id in elsewhere or record.stopped):
            groups.setdefault((record.tags["settings"], record.tags["init"]), []).append(record)
    if not groups:
        return None

    changes = [_changes(*key) for key in groups]
    shared = {k: v for k, v in changes[0].items() if all(c.get(k) == v for c in changes)}
    columns = [(split, kind) for split in results.splits for kind in KINDS]
    header = ["Name", "Own settings", *(f"{s.capitalize()} {k.capitalize()}" for s, k in columns)]
    notes = ["Scores are F1. A row holds the runs of equal settings."]
    if shared:
        notes.append(f"All differ from the paper's base model by {listed(shared)}.")
    table = Table("runs", "Runs outside any study", header, [], [], notes, 2)
    for group, changed in zip(groups.values(), changes, strict=True):
        done = [record for record in group if record.done]
        own = listed({key: value for key, value in changed.items() if key not in shared})
        cells = [flagged(group[0].name, done), Cell(own or "–", style="settings")]
        datum: Datum = {"name": group[0].name, "settings": listed(changed), "seeds": len(done)}
        for split, kind in columns:
            mean = mean_of(done, f"{split}/{kind}/f1")
            cells.append(mean_cell(mean, len(group)))
            datum |= mean_datum(f"{split}_{kind}_f1", mean)
        table.rows.append(cells)
        table.data.append(datum | flag_datum(done))
    return Section("Single runs", [explained(finish_scores(table, " and ".join(results.splits)))])


def _changes(settings: str, init: str) -> Settings:
    return paper.changed_settings(json.loads(settings)) | ({"init": init} if init else {})
