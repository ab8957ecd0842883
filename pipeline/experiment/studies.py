"""A study's record, `studies/<id>.json`: its grids, and the runs behind each row.

It is how a report knows which runs belong together, and which are missing. Grids that have the same
data, recipe and name are one study.
"""

import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from a3net.errors import InputError, suggest
from pipeline.data.dataset import Dataset, open_dataset
from pipeline.experiment.config import Config, stored_config
from pipeline.experiment.dose import DOSE
from pipeline.experiment.grids import Grid, Role, check_size
from pipeline.experiment.identity import contents_of, is_at_hand, run_id
from pipeline.experiment.runs import digest
from pipeline.experiment.search_records import ExactId, SearchRecord, StudyId, all_searches
from pipeline.experiment.settings import Recipe
from pipeline.experiment.task import Task
from pipeline.storage import Location

FORMAT = 1
SHORTEST_ID = 6  # digits that remove a study or a run


class StudyRow(BaseModel):
    name: str
    label: str
    role: Role = ""
    settings: Annotated[Config, BeforeValidator(stored_config)]  # a plugin need not be loaded
    runs: dict[int, str] = {}  # by seed
    values: dict[str, Any] = {}  # of the grid's axes, as they were given
    stressed: bool = Field(default=True, exclude=True)  # by `reproduce`

    @model_validator(mode="after")
    def _fill_in_the_role(self) -> Self:
        """ε = 0 is a control whatever it is called. Version 0.1 stored a role as the name."""
        method = self.settings.adversarial
        if "role" not in self.model_fields_set and self.name in ("noise", "adversarial"):
            self.role = "noise" if self.name == "noise" else "adversarial"
        if method.kind in ("gradient", "noise") and set(method.epsilon.values()) == {0}:
            self.role = "control"
        return self


class StudyGrid(BaseModel):
    name: str
    title: str
    base: str
    rows: list[StudyRow]
    sweep: bool  # whether it has rows of targets × ε
    axes: list[str] = []  # the settings that `--sweep` varies
    requested: bool = True  # version 0.1 also stored the paper's grids that nobody asked for


class StudyRecord(BaseModel):
    format: int = FORMAT
    id: StudyId
    given_name: str | None = None
    data_id: str
    data_name: str
    preset: str
    overrides: dict[str, Any]
    init: str | None = None  # a hash of the model that its runs start from
    updated: float
    grids: dict[str, StudyGrid]

    @property
    def name(self) -> str:
        preset = re.sub(r"[^\w-]+", "-", self.preset).strip("-")[:40] or "study"
        return self.given_name or f"{preset}-{self.id[:6]}"

    @property
    def rows(self) -> list[StudyRow]:
        return [row for grid in self.grids.values() for row in grid.rows]

    @property
    def run_ids(self) -> list[str]:
        return list(dict.fromkeys(id for row in self.rows for id in row.runs.values()))

    def file(self, workspace: Location) -> Location:
        return workspace / "studies" / f"{self.id}.json"

    def report_folder(self, workspace: Location) -> Location:
        return workspace / "reports" / self.name


@dataclass(frozen=True)
class StudyPlan:
    """What a command asks for, with every row's settings checked. It needs no data yet."""

    recipe: Recipe
    grids: Sequence[StudyGrid]
    seeds: Sequence[int]  # none: each row's own
    name: str | None
    id: str | None = None  # of the stored study that it extends

    def on(self, data_id: str, data_name: str) -> StudyRecord:
        recipe, init = self.recipe, self.recipe.init_hash
        grids = {g.name: g.model_copy(update={"rows": []}) for g in self.grids}
        for grid in self.grids:
            for row in grid.rows:
                seeds = self.seeds or row.runs
                runs = {seed: run_id(row.settings, seed, data_id, init) for seed in seeds}
                grids[grid.name].rows.append(row.model_copy(update={"runs": runs}))
        further = [[init, self.name]] if init or self.name else []
        return StudyRecord(
            id=self.id or digest([data_id, recipe.preset, recipe.overrides, *further]),
            given_name=self.name,
            data_id=data_id,
            data_name=data_name,
            preset=recipe.name,
            overrides=recipe.overrides,
            init=init,
            updated=time.time(),
            grids=grids,
        )


def plan_study(
    recipe: Recipe, grids: Sequence[Grid], seeds: int | Sequence[int], name: str | None = None
) -> StudyPlan:
    """`seeds` is their number, or the seeds themselves."""
    seeds = seed_range(seeds)
    check_size(sum(len(grid.rows) for grid in grids), len(seeds))
    check_name(name)
    method = [key for key in recipe.overrides if key.split(".")[0] == "adversarial"]
    if all(grid.name == DOSE for grid in grids):  # it takes all but ε
        method = [key for key in method if key.startswith("adversarial.epsilon")]
    if method and not grids[0].axes:
        raise InputError(
            "--set adversarial… would change nothing, since each row of a grid states its whole "
            "adversarial section. Use --target and --epsilon, or a grid file of your own."
        )
    return StudyPlan(recipe, [_resolved(grid, recipe) for grid in grids], seeds, name)


def seed_range(count: int | Sequence[int], first: int = 0) -> Sequence[int]:
    seeds = count if isinstance(count, Sequence) else range(first, first + count)
    if seeds and not 0 <= seeds[0] <= seeds[-1] < 2**32:
        raise InputError(f"Seeds must be from 0 to {2**32 - 1}.")
    return seeds


def _resolved(grid: Grid, recipe: Recipe) -> StudyGrid:
    rows = []
    for row in grid.rows:
        try:
            config = recipe.resolve(row.settings)
        except InputError as error:
            where = (
                f"--sweep, at {row.name}" if grid.axes else f"Grid '{grid.name}', row '{row.name}'"
            )
            raise InputError(f"{where}: {error}") from None
        rows.append(
            StudyRow(
                name=row.name,
                label=row.label or row.name,
                role=row.role,
                settings=config,
                values={key: row.set[key] for key in grid.axes},
                stressed=grid.stress is None or row.name in grid.stress,
            )
        )
    return StudyGrid(
        name=grid.name,
        title=grid.title or grid.name,
        base=grid.base,
        rows=rows,
        sweep=grid.sweeps_epsilon,
        axes=list(grid.axes),
    )


def study_tasks(workspace: Location, dataset: Dataset, study: StudyRecord) -> dict[str, Task]:
    """By run id. They go seed by seed, so that an unfinished study fills every table."""
    tasks: dict[str, Task] = {}
    for seed in sorted({seed for row in study.rows for seed in row.runs}):
        for row in (row for row in study.rows if seed in row.runs):
            task = Task(workspace, dataset, row.settings, seed, row.name, study.init)
            tasks.setdefault(row.runs[seed], task)
    return tasks


def record_study(workspace: Location, planned: StudyRecord) -> StudyRecord:
    """Store the study, with the grids that it had before."""
    file = planned.file(workspace)
    with (workspace / "studies").lock():
        check_name_is_free(workspace, planned)
        known = _read(file).grids if file.exists() else {}
        for row in (row for grid in known.values() for row in grid.rows):
            # Once a plugin or an encoder is edited, the study no longer shows the old scores.
            if is_at_hand(row.settings) and contents_of(row.settings):
                row.runs = {
                    seed: run_id(row.settings, seed, planned.data_id, planned.init)
                    for seed in row.runs
                }
        for name, grid in planned.grids.items():
            known[name] = _merged(known[name], grid) if name in known else grid
        study = planned.model_copy(update={"grids": known})
        file.write_json(study.model_dump(mode="json"))
    return study


def stored_version(workspace: Location, planned: StudyRecord) -> StudyRecord | None:
    return _read(file) if (file := planned.file(workspace)).exists() else None


def all_studies(workspace: Location) -> list[StudyRecord]:
    """The most recently tuned comes first."""
    files = (file for file in (workspace / "studies").children() if file.name.endswith(".json"))
    return sorted(map(_read, files), key=lambda study: -study.updated)


def studies_and_searches(workspace: Location) -> list[StudyRecord | SearchRecord]:
    """The most recently tuned comes first."""
    records: list[StudyRecord | SearchRecord] = [*all_studies(workspace), *all_searches(workspace)]
    return sorted(records, key=lambda record: -record.updated)


def matching(
    name: str, records: Iterable[StudyRecord | SearchRecord]
) -> list[StudyRecord | SearchRecord]:
    """Those of that name, or whose id starts so. A short name is not taken for an id."""
    every = list(records)
    if isinstance(name, ExactId):
        return [r for r in every if r.id == name]
    by_id = not any(r.name == name for r in every) or len(name) >= SHORTEST_ID
    return [r for r in every if r.name == name or (by_id and name and r.id.startswith(name))]


def find_study(workspace: Location, name: str) -> StudyRecord | SearchRecord:
    """`name` is a study's or a search's name, its id, or the start of its id."""
    records = studies_and_searches(workspace)
    if len(matches := matching(name, records)) == 1:
        return matches[0]
    if matches:
        listed = ", ".join(f"'{r.name}' with the id {r.id}" for r in matches)
        raise InputError(f"'{name}' fits several studies: {listed}. Use another name or id.")
    advice = suggest(name, [r.name for r in records]) if records else "`tune` starts one."
    raise InputError(f"{workspace} has no study '{name}'. {advice}")


def choose_study(
    workspace: Location, data: str | None, study: str | None
) -> tuple[Dataset, StudyRecord | None]:
    """By default the latest data set, and the study of it that was tuned last."""
    if study is None:
        dataset = open_dataset(workspace, data)
        return dataset, next((s for s in all_studies(workspace) if s.data_id == dataset.id), None)
    found = find_study(workspace, study)
    if not isinstance(found, StudyRecord):
        raise InputError(f"'{study}' is a search, which has no rows. Sweep around its best trial.")
    dataset = open_dataset(workspace, data or found.data_id)
    if dataset.id != found.data_id:
        raise InputError(f"Study {study} used other data than '{data}'. Leave out --data.")
    return dataset, found


def check_name(name: str | None) -> None:
    """A name is also that of the report's folder."""
    if name is not None and not re.fullmatch(r"\w([\w .-]{0,58}\w)?", name):
        raise InputError(
            f"'{name}' cannot name a study. Use up to 60 letters, digits and underscores, with "
            "spaces, dots or hyphens between them."
        )


def check_name_is_free(workspace: Location, new: StudyRecord | SearchRecord) -> None:
    others = studies_and_searches(workspace) if new.given_name else []
    is_new = all(other.id != new.id for other in others)
    for other in others:
        if is_new and len(new.name) >= SHORTEST_ID and other.id.startswith(new.name):
            raise InputError(f"'{new.name}' is the id of the study {other.name}. Choose a name.")
        # Some file systems ignore case.
        if other.id != new.id and other.name.casefold() == new.name.casefold():
            raise InputError(
                f"The name '{other.name}' is taken by a study with other data, preset, --set, "
                "--init or --search. Choose another name, or remove that study with "
                f"`a3net-pipeline clean --study {other.id}`."
            )


def _read(file: Location) -> StudyRecord:
    try:
        study = StudyRecord(**file.read_json(FORMAT))
    except ValidationError as error:
        raise InputError(f"{file} is damaged. Delete it and run `tune` again.") from error
    study.grids = {name: grid for name, grid in study.grids.items() if grid.requested}
    return study


def _merged(old: StudyGrid, new: StudyGrid) -> StudyGrid:
    """The newer definition, with the older one's further seeds and, in a sweep, further values."""
    rows = {row.name: row for row in old.rows if new.sweep or new.axes}
    for row in new.rows:
        earlier = next((r.runs for r in old.rows if r.runs.items() & row.runs.items()), {})
        rows[row.name] = row.model_copy(update={"runs": earlier | row.runs})
    return new.model_copy(update={"rows": list(rows.values())})
