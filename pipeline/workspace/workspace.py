"""`Workspace`: the commands as methods."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack, overload

from a3net.errors import InputError
from pipeline.data.dataset import Dataset, open_dataset
from pipeline.data.preprocess.stage import preprocess
from pipeline.evaluation.abstention import suited_to
from pipeline.experiment.grids import sweep_grid
from pipeline.experiment.history import command_line
from pipeline.experiment.model_folders import check_destination, files_of, find_model
from pipeline.experiment.presets import GridNames, Listed, load_grids, load_recipe
from pipeline.experiment.runs import find_run
from pipeline.experiment.settings import Assignments, parse_overrides
from pipeline.experiment.spaces import parse_sweep, spell_value
from pipeline.experiment.studies import (
    StudyRecord,
    choose_study,
    find_study,
    plan_study,
    seed_range,
)
from pipeline.launch.options import Launch
from pipeline.recipes.build_reader import build_reader
from pipeline.recipes.train import deliver, train_run
from pipeline.storage import Location
from pipeline.tuning.extension import plan_extension
from pipeline.tuning.search import plan_search, run_search
from pipeline.tuning.study import tune_study
from pipeline.workspace import calls, cleaning, listing
from pipeline.workspace.results import (
    Columns,
    PathLike,
    Run,
    Search,
    Study,
    as_path,
    frame,
    load_plugins,
    read_options,
    with_settings_apart,
)
from pipeline.workspace.scoring import Scoring, optional_path

if TYPE_CHECKING:
    from pandas import DataFrame


class Training(TypedDict, total=False):
    """The keywords of every method that trains. They are the flags of the same names."""

    plugin: PathLike | Iterable[PathLike] | None
    workers: int
    device: str
    trials_per_gpu: int
    rerun: bool
    reuse: bool
    checkpoint_seconds: float
    address: str | None
    tracking_uri: str | None


class Workspace(Scoring):
    """A folder, or s3://bucket/prefix, that keeps data sets, runs, studies and reports.

    Each method is the command of that name, and takes its flags as keywords. A mistake raises
    `InputError`. Calls use the Ray that the caller has started. Otherwise they share a private one,
    or the cluster at `address`, until `close` or the end of the process.
    """

    def __init__(
        self,
        folder: PathLike | None = None,
        *,
        address: str | None = None,
        tracking_uri: str | None = None,
    ) -> None:
        self.location = Location(folder or os.environ.get("A3NET_WORKSPACE") or "a3net-work")
        self.address = address or os.environ.get("A3NET_ADDRESS")
        self.tracking_uri = tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")

    @calls.call()
    def preprocess(
        self,
        source: PathLike | None = None,
        *,
        train: PathLike | Iterable[PathLike] | None = None,
        validation: PathLike | None = None,
        test: PathLike | None = None,
        columns: Columns | None = None,
        encoding: str | None = None,
        lexicon: PathLike | None = None,
        name: str | None = None,
        sample: bool = False,
        seed: int = 0,
        address: str | None = None,
    ) -> Dataset:
        """Turn data files into a data set, which later calls use. With no files, it is WebQA."""
        files = [train] if isinstance(train, str | os.PathLike) else train or ()
        return preprocess(
            self.location,
            optional_path(source),
            train=[Path(file).expanduser() for file in files],
            validation=optional_path(validation),
            test=optional_path(test),
            lexicon=optional_path(lexicon),
            name=name,
            sample=sample,
            seed=seed,
            address=address or self.address,
            options=read_options(columns, encoding),
        )

    @calls.call()
    def train(
        self,
        *,
        preset: PathLike | None = None,
        settings: Assignments | None = None,
        seed: int = 0,
        init: PathLike | None = None,
        export: PathLike | None = None,
        force: bool = False,
        data: str | Dataset | None = None,
        **training: Unpack[Training],
    ) -> Run:
        """Train one model, or resume it. `settings` are as `{"train.epochs": 4}`.

        `init` is a run or a model's folder to fine-tune. A failed run raises `TrainingError`.
        """
        launch, start = self._launch("train", locals()), self._model(init)
        recipe = load_recipe(preset, settings or (), start)
        recipe.resolve()
        if export:
            check_destination(export, force=force, inputs=files_of(start) if start else ())
        dataset = self._dataset(data)
        recipe = suited_to(dataset, recipe)
        run = train_run(self.location, dataset, recipe, recipe.resolve(), seed, launch)
        return Run(self, run.id, deliver(run, dataset, export, force))

    @overload
    def tune(self, *, search: Assignments, **keywords: Any) -> Search: ...
    @overload
    def tune(self, *, search: None = None, **keywords: Any) -> Study: ...

    @calls.call()  # type: ignore[misc]
    def tune(
        self,
        *,
        grid: GridNames | None = None,
        sweep: Assignments | None = None,
        search: Assignments | None = None,
        name: str | None = None,
        seeds: int | None = None,
        first_seed: int | None = None,
        trials: int | None = None,
        target: Listed | None = None,
        epsilon: Listed | None = None,
        preset: PathLike | None = None,
        settings: Assignments | None = None,
        init: PathLike | None = None,
        dry_run: bool = False,
        force: bool = False,
        data: str | Dataset | None = None,
        **training: Unpack[Training],
    ) -> Study | Search:
        """Train a grid, a sweep or a search. Finished runs are kept. With only a `name`, go on
        with that study.

        `sweep` is as `{"model.hidden": [32, 64]}`. In `search`, a list holds choices, and a tuple
        is a range: `{"train.learning_rate": (1e-4, 1e-1, "log")}`. A run that fails is named on
        standard error and in `runs`, and the others finish.
        """
        launch, ways = self._launch("tune", locals()), sum(map(bool, (grid, sweep, search)))
        if ways > 1 or not (ways or name):
            raise InputError(
                "Give one of --grid, --sweep and --search, such as --grid dose, or the --name of "
                "a stored study."
            )
        if not grid and (target is not None or epsilon is not None):
            raise InputError(
                "--target and --epsilon go with --grid. Name adversarial.epsilon.TARGET."
            )
        if (seeds if search else trials) is not None or (search and first_seed is not None):
            raise InputError("--trials goes with --search, and --seeds with --grid or --sweep.")
        if not ways:
            if preset or settings or init:
                raise InputError("A stored study keeps its --preset, --set and --init. Add --grid.")
            dataset, stored = choose_study(self.location, _id_of(data), name)
            assert stored
            plan = plan_extension(self.location, stored, seeds, first_seed)
        elif search:
            recipe = load_recipe(preset, settings or (), self._model(init))
            wanted = plan_search(recipe, search, 20 if trials is None else trials, name)
            dataset = self._dataset(data)
            wanted = replace(wanted, recipe=suited_to(dataset, recipe))
            return Search(self, run_search(self.location, dataset, wanted, launch, dry_run, force))
        else:
            recipe = load_recipe(preset, settings or (), self._model(init))
            if grid:
                grids = load_grids(grid, target, epsilon, recipe)
            else:
                grids = [sweep_grid(parse_sweep(sweep or (), recipe), recipe)]
            chosen = seed_range(3 if seeds is None else seeds, first_seed or 0)
            plan_study(recipe, grids, chosen, name)  # its mistakes come before the data's
            dataset = self._dataset(data)
            plan = plan_study(suited_to(dataset, recipe), grids, chosen, name)
        tuning = tune_study(self.location, dataset, plan, launch, dry_run)
        return Study(self, tuning.planned, tuning)

    @calls.call()
    def reproduce(
        self,
        source: PathLike | None = None,
        *,
        sample: bool = False,
        lexicon: PathLike | None = None,
        columns: Columns | None = None,
        encoding: str | None = None,
        data: str | Dataset | None = None,
        grid: GridNames = "all",
        name: str | None = None,
        seeds: int = 3,
        first_seed: int | None = None,
        target: Listed | None = None,
        epsilon: Listed | None = None,
        preset: PathLike | None = None,
        settings: Assignments | None = None,
        dry_run: bool = False,
        out: PathLike | None = None,
        force: bool = False,
        **training: Unpack[Training],
    ) -> Study:
        """Preprocess, train the paper's grids, stress the main models, and write the report."""
        launch = self._launch("reproduce", locals())
        from pipeline.recipes.reproduce import reproduce
        from pipeline.report import report_folder

        if data and (source or sample or lexicon or columns or encoding):
            raise InputError(
                "--data is preprocessed already, so it takes no SOURCE, sample, lexicon, columns "
                "or encoding."
            )
        recipe = load_recipe(preset or ("sample" if sample else None), settings or ())
        grids = load_grids(grid, target, epsilon, recipe)
        chosen = seed_range(seeds, first_seed or 0)
        plan_study(recipe, grids, chosen, name)  # its mistakes come before a long download
        report_folder(out or self.location / "report", force)
        # The sample needs neither Ray Data nor Ray Train, and passes through both to show them.
        tour = sample and not dry_run
        dataset = (
            self._dataset(data)
            if data
            else preprocess(
                self.location,
                optional_path(source),
                lexicon=optional_path(lexicon),
                sample=sample,
                address=launch.address,
                options=read_options(columns, encoding),
                always_ray=tour,
            )
        )
        tuning = reproduce(
            self.location,
            dataset,
            plan_study(suited_to(dataset, recipe), grids, chosen, name),
            launch,
            out=out,
            force=force,
            dry_run=dry_run,
            try_two_workers=tour,
        )
        return Study(self, tuning.planned, tuning)

    @calls.call()
    def build_reader(
        self,
        source: PathLike | None = None,
        *,
        export: PathLike,
        open: PathLike | None = None,
        settings: Assignments | None = None,
        seed: int = 0,
        columns: Columns | None = None,
        encoding: str | None = None,
        lexicon: PathLike | None = None,
        force: bool = False,
        **training: Unpack[Training],
    ) -> Run:
        """Train a general Chinese reader on open data, and then on `source` if it is given."""
        launch = self._launch("build-reader", locals())
        result = build_reader(
            self.location,
            export,
            optional_path(source),
            open_folder=optional_path(open),
            settings=settings or (),
            seed=seed,
            options=read_options(columns, encoding),
            lexicon=optional_path(lexicon),
            force=force,
            launch=launch,
        )
        return Run(self, result["run"], result)

    @calls.call()
    def report(
        self,
        study: str | None = None,
        *,
        out: PathLike | None = None,
        data: str | None = None,
        reference: str | None = None,
        force: bool = False,
    ) -> Path:
        """Write a study's report, by default the latest's. Returns its folder."""
        from pipeline.report import write_report

        written = write_report(
            self.location,
            out,
            data=data,
            study=study,
            reference=reference,
            tracking_uri=self.tracking_uri,
            force=force,
        )
        return as_path(written.folder)

    @calls.call()
    def runs(self, data: str | None = None) -> "DataFrame":
        """A line for each run, oldest first, with the settings that differ and the scores."""
        keys = "run", "name", "data", "settings", "seed", "state", "done", "epochs"
        return frame(
            with_settings_apart({key: run[key] for key in keys}) | listing.flat_scores(run)
            for run in listing.list_runs(self.location, data, self.tracking_uri)
        )

    def studies(self) -> "DataFrame":
        """A line for each study and search. The most recently tuned comes last."""
        table = frame(listing.list_studies(self.location))
        return table if len(table) else table.reindex(columns=["id", "name"])

    def run(self, id: str) -> Run:
        """The run with this id, or this start of an id."""
        return Run(self, find_run(self.location, id, finished=False).id)

    def study(self, name: str) -> Study | Search:
        """The study or search with this name or id."""
        found = find_study(self.location, name)
        return Study(self, found) if isinstance(found, StudyRecord) else Search(self, found)

    @calls.call()
    def clean(
        self,
        *,
        study: str | Iterable[str] | None = None,
        run: str | Iterable[str] | None = None,
        dry_run: bool = False,
    ) -> dict[str, Any]:
        """Remove these studies and runs or, with none, only what no result needs."""
        if study is None and run is None:
            return cleaning.clean(self.location, dry_run)
        studies, runs = ([x] if isinstance(x, str) else list(x or ()) for x in (study, run))
        return cleaning.remove(self.location, studies, runs, dry_run, self.tracking_uri)

    def close(self) -> None:
        """Stop the Ray that calls have started. A later call starts another."""
        calls.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Workspace({str(self.location)!r})"

    def _launch(self, command: str, arguments: dict[str, Any]) -> Launch:
        """From all the arguments of a method that trains."""
        training = dict(arguments["training"])
        if unknown := training.keys() - Training.__optional_keys__:
            raise TypeError(f"There is no keyword '{min(unknown)}'.")
        load_plugins(training.pop("plugin", None))
        given: dict[str, Any] = {"address": self.address, "tracking_uri": self.tracking_uri}
        given |= {key: value for key, value in training.items() if value is not None}
        keywords = {k: v for k, v in arguments.items() if k not in ("self", "training")}
        keywords["data"] = _id_of(keywords.get("data"))
        line = command_line(command, keywords | {"plugin": arguments["training"].get("plugin")})
        return Launch(**given, command=line, data_flags=self._data_flags(keywords))

    def _data_flags(self, keywords: dict[str, Any]) -> tuple[str, ...]:
        flags = ["--workspace", str(self.location)] * (self.location != Location("a3net-work"))
        for name in "preset", "init", "data":
            flags += [f"--{name}", str(keywords[name])] if keywords.get(name) else []
        for key, value in parse_overrides(keywords.get("settings") or ()).items():
            if not key.startswith("adversarial"):
                flags += ["--set", f"{key}={spell_value(value)}"]
        return tuple(flags)

    def _dataset(self, data: str | Dataset | None) -> Dataset:
        return open_dataset(self.location, _id_of(data))

    def _model(self, model: PathLike | None) -> Location | None:
        return find_model(self.location, model) if model else None


def _id_of(data: str | Dataset | None) -> str | None:
    return data.id if isinstance(data, Dataset) else data
