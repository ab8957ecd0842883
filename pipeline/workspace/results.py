"""`Run`, `Study` and `Search`: what a workspace's methods return. Results are DataFrames."""

import html
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from a3net.errors import InputError
from pipeline.data.dataset import open_dataset
from pipeline.experiment.model_folders import export_model, open_model
from pipeline.experiment.runs import RunFolder
from pipeline.experiment.search_records import SearchRecord
from pipeline.experiment.settings import flatten, varied_settings
from pipeline.experiment.studies import StudyRecord, find_study
from pipeline.ingest import ReadOptions
from pipeline.storage import Location
from pipeline.tuning.search import describe_search
from pipeline.tuning.study import Tuning
from pipeline.workspace.calls import call
from pipeline.workspace.listing import SPLITS, flat_scores

if TYPE_CHECKING:
    from pandas import DataFrame

    from a3net import Reader

PathLike = str | os.PathLike[str]
# {"question": "Q"}, or "question=Q" as on the command line.
Columns = Mapping[str, str] | str | Iterable[str]


class Home(Protocol):
    """What results need of their `Workspace`."""

    location: Location
    address: str | None
    tracking_uri: str | None

    def clean(self, *, study: str | None = None, run: str | None = None) -> object: ...


class Run:
    """One training. It reads its folder each time that it is asked."""

    def __init__(self, work: Home, id: str, more: dict[str, Any] | None = None) -> None:
        self._work, self._folder, self._more = work, RunFolder.at(work.location, id), more or {}
        self.id = id

    @property
    def done(self) -> bool:
        return self._folder.done

    @property
    def seed(self) -> int:
        return self._config()["seed"]

    @property
    def settings(self) -> dict[str, Any]:
        """All of them, by keys such as `model.hidden`."""
        return flatten(self._config()["settings"])

    @property
    def result(self) -> dict[str, Any]:
        """What `train --json` prints. Empty until the run has finished."""
        return (self._folder.read("result") or {}) | self._more

    @property
    def scores(self) -> dict[str, float]:
        """In percent, by names such as `test_fuzzy`."""
        return flat_scores(self.result)

    @property
    def curves(self) -> "DataFrame":
        """The loss and the scores after each epoch."""
        return frame((self._folder.read("curves") or {}).get("points", []))

    @property
    def model(self) -> Path:
        """The folder of its best model."""
        return as_path(self._folder.model)

    def predictions(self, split: str = "validation") -> "DataFrame":
        if not (file := self._folder.predictions(split)).exists():
            raise InputError(f"Run {self.id} has no predictions for '{split}'.")
        return frame(map(json.loads, file.read_bytes().splitlines()))

    @call()
    def reader(self, device: str = "cpu") -> "Reader":
        from a3net import Reader

        return Reader(open_model(self._folder.model, device))

    def export(self, folder: PathLike, *, force: bool = False) -> Path:
        export_model(self._folder.model, folder, force=force)
        return as_path(Location(folder))

    def remove(self) -> None:
        """Delete it from the workspace and from MLflow."""
        self._work.clean(run=self.id)

    def __fspath__(self) -> str:
        """So that a run can stand wherever a model's folder does."""
        return str(self._folder.model)

    def __repr__(self) -> str:
        scores = ", ".join(f"{name} {score:.2f}" for name, score in self.scores.items())
        return f"<Run {self.id}: {scores or 'not finished'}>"

    def _repr_html_(self) -> str:
        return titled(f"Run {self.id}", frame([self.scores]))

    def _config(self) -> dict[str, Any]:
        if config := self._folder.read("config"):
            return config
        raise InputError(f"Run {self.id} has not started, or has been removed.")


class Study:
    """Grids on one data set, and their runs.

    From `tune`, `runs` and `rows` show the grids of that call. From `Workspace.study`, all.
    """

    def __init__(self, work: Home, record: StudyRecord, tuning: Tuning | None = None) -> None:
        self._work, self._record = work, record
        self.id, self.name = record.id, record.name
        self.tuning = tuning  # what the call that returned it did; `as_json()` is `--json`

    @property
    def runs(self) -> "DataFrame":
        """A line for each planned run, with the settings that vary, `seed`, and the scores."""
        rows = [row for grid in self._grids() for row in grid.rows]
        errors, lines = self.tuning.errors if self.tuning else {}, dict[str, dict[str, Any]]()
        for row, varied in zip(rows, varied_settings([r.settings for r in rows]), strict=True):
            for seed, id in sorted(row.runs.items()):
                result = RunFolder.at(self._work.location, id).read("result") or {}
                line = {"run": id, "name": row.name, **row.values, **varied, "seed": seed}
                line |= {"done": bool(result), **flat_scores(result)}
                line |= {key: result.get(key) for key in ("best_epoch", "epochs", "seconds")}
                lines.setdefault(id, line | ({"error": errors.get(id)} if errors else {}))
        return frame(lines.values())

    @property
    @call()
    def rows(self) -> "DataFrame":
        """A line for each row: its means and standard errors over seeds.

        `mean`, `stderr` and the `difference` from the base, from `low` to `high`, are in the
        study's metric on the test split, or on validation if there is none.
        """
        from pipeline.report import study_outcome

        work, grids = self._work, [grid.name for grid in self._grids()]
        outcome, lines = study_outcome(work.location, self.id, work.tracking_uri, grids), []
        for row in outcome.rows:
            metric = outcome.metric.name
            gain = (row["difference"] or {}).get(metric, {})
            line = {"name": row["name"], **row["settings"], "seeds": row["seeds"]}
            line |= (row["test"] or row["validation"])[metric]
            line |= {key: gain.get(key) for key in ("difference", "low", "high", "conclusion")}
            line["loss_rise"] = row["loss_rise"]
            for split in SPLITS:
                for name, own in (row[split] or {}).items():
                    line[f"{split}_{name}"] = own["mean"]
                    line[f"{split}_{name}_stderr"] = own["stderr"]
            lines.append(line | {"best": row is outcome.best, "grid": row["grid"]})
        return frame(lines)

    @call()
    def evaluate(
        self,
        file: PathLike,
        *,
        split: str | None = None,
        columns: Columns | None = None,
        encoding: str | None = None,
        device: str = "auto",
        plugin: PathLike | Iterable[PathLike] | None = None,
    ) -> "DataFrame":
        """Score every run on another file, and add that to the report. A line for each row."""
        from pipeline.tuning.scoring_tasks import evaluate_study

        load_plugins(plugin)
        found = evaluate_study(
            self._work.location,
            self.id,
            Path(file),
            split=split,
            options=read_options(columns, encoding),
            device=device,
            address=self._work.address,
            tracking_uri=self._work.tracking_uri,
        )
        keys = "seeds", "mean", "stderr", "difference", "low", "high", "conclusion"
        return frame(
            {"name": row["name"], **row["settings"], **{key: row[key] for key in keys}}
            | {f"worst_case_{k}": v for k, v in (row["worst_case"] or {}).items() if k in keys}
            for row in found.rows
        )

    def answers(self, test: PathLike | None = None) -> "DataFrame":
        """A line for each row, seed and pair: the `gold` texts, the `answer`, and its `score`.

        `test` is a split, a file as it was given to `evaluate`, or a condition of stress, such as
        `typo` or `pgd/0.1`. Scores are in percent, by the study's metric.
        """
        from pipeline.evaluation.lookup import study_answers

        lines = frame(study_answers(self._work.location, self.id, test))
        return lines.reindex(columns=["row", "seed", "id", "question", "gold", "answer", "score"])

    def compare(
        self, a: str, b: str, *, test: PathLike | None = None, examples: int = 5
    ) -> dict[str, Any]:
        """Row `b` less row `a`, as `compare --json` prints it. `test` is as in `answers`."""
        from pipeline.evaluation.compare import compare

        return compare(self._work.location, a, b, test=test, study=self.id, examples=examples)

    @call()
    def report(
        self, out: PathLike | None = None, *, reference: str | None = None, force: bool = False
    ) -> Path:
        """Write its tables and figures. Returns their folder, where `report.html` has them all.

        Differences are from the row `reference`, or from each grid's base.
        """
        from pipeline.report import write_report

        place, uri = self._work.location, self._work.tracking_uri
        written = write_report(
            place, out, study=self.id, reference=reference, tracking_uri=uri, force=force
        )
        return as_path(written.folder)

    def export(self, folder: PathLike, *, force: bool = False) -> Path:
        """Write what repeats it elsewhere: settings, plugins, versions and commands. No data."""
        from pipeline.tuning.export import export_study

        return as_path(export_study(self._work.location, self._stored(), folder, force))

    def remove(self) -> None:
        """Delete it and its report, and the runs that no other study has, from MLflow too."""
        self._work.clean(study=self.id)

    def __repr__(self) -> str:
        return f"<{self._title()}>"

    def _repr_html_(self) -> str:
        return titled(self._title(), self.runs)

    def _title(self) -> str:
        runs = [RunFolder.at(self._work.location, id) for id in self._record.run_ids]
        done = f"{sum(run.done for run in runs)} of {len(runs)} runs done"
        return f"Study '{self.name}' on {self._record.data_name}: {done}"

    def _grids(self) -> list[Any]:
        if self.tuning and self.tuning.dry_run:
            return list(self._record.grids.values())
        grids = self._stored().grids.values()
        return [grid for grid in grids if not self.tuning or grid.name in self._record.grids]

    def _stored(self) -> StudyRecord:
        stored = find_study(self._work.location, self.id)
        assert isinstance(stored, StudyRecord)
        return stored


class Search:
    """The trials of `tune(search=…)`."""

    def __init__(self, work: Home, record: SearchRecord) -> None:
        self._work = work
        self.id, self.name = record.id, record.name
        dataset = open_dataset(work.location, record.data_id)
        self.result = describe_search(work.location, dataset, record)  # what `--json` prints

    @property
    def runs(self) -> "DataFrame":
        """A line for each trial, with its settings and its best score on validation."""
        return frame(map(with_settings_apart, self.result["trials"]))

    @property
    def best(self) -> Run | None:
        return Run(self._work, self.result["best"]["run"]) if self.result["best"] else None

    @property
    def preset(self) -> str | None:
        """The file with the best settings, for `preset=`."""
        return self.result["preset"]

    def remove(self) -> None:
        """Delete it, and the runs that no other study has, from MLflow too."""
        self._work.clean(study=self.id)

    def __repr__(self) -> str:
        return f"<Search '{self.name}': {len(self.result['trials'])} trials>"

    def _repr_html_(self) -> str:
        return titled(f"Search '{self.name}'", self.runs)


def frame(lines: Iterable[dict[str, Any]]) -> "DataFrame":
    from pandas import DataFrame

    return DataFrame(list(lines))


def with_settings_apart(line: dict[str, Any]) -> dict[str, Any]:
    """With a key for each of its `settings`."""
    return {
        name: value
        for key, own in line.items()
        for name, value in (own if key == "settings" else {key: own}).items()
    }


def titled(title: str, table: "DataFrame") -> str:
    return f"<p><b>{html.escape(title)}</b></p>{table.to_html(max_rows=30, float_format='%.4g')}"


def as_path(place: Location) -> Any:
    """A `Path`, or on S3 the address as text."""
    return place.local or str(place)


def read_options(columns: Columns | None, encoding: str | None) -> ReadOptions:
    if isinstance(columns, Mapping):
        columns = [f"{field}={name}" for field, name in columns.items()]
    text = columns if isinstance(columns, str) else ",".join(columns or ())
    return ReadOptions.parse(text or None, encoding)


def load_plugins(files: PathLike | Iterable[PathLike] | None) -> None:
    from a3net.plugins import load_plugin

    for file in [files] if isinstance(files, str | os.PathLike) else files or ():
        load_plugin(file)
