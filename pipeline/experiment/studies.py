"""A study: the grids tuned on one data set from one recipe, and the runs behind each row.

It is how a report knows which runs belong together, and which are missing.
"""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from a3net.errors import InputError
from pipeline.experiment import spaces
from pipeline.experiment.config import Config, stored_config
from pipeline.experiment.grids import Grid
from pipeline.experiment.identity import contents_of, is_at_hand, run_id
from pipeline.experiment.runs import digest
from pipeline.experiment.settings import Recipe
from pipeline.storage import Location

FORMAT = 1


class StudyRow(BaseModel):
    name: str
    label: str
    settings: Annotated[Config, BeforeValidator(stored_config)]  # a plugin need not be loaded
    runs: dict[int, str]  # by seed
    values: dict[str, Any] = {}  # of the grid's axes, as they were given


class StudyGrid(BaseModel):
    name: str
    title: str
    base: str
    sweep: bool  # whether its rows, the base aside, are targets × ε
    requested: bool  # false for a table of the paper that nobody has asked for yet
    rows: list[StudyRow]
    axes: list[str] = []  # the settings that `--sweep` varies


class StudyRecord(BaseModel):
    format: int = FORMAT
    id: str
    data_id: str
    data_name: str
    preset: str
    overrides: dict[str, Any]
    updated: float
    grids: dict[str, StudyGrid]


def plan_grid(
    grid: Grid, recipe: Recipe, seeds: Sequence[int], data_id: str, requested: bool = True
) -> StudyGrid:
    rows = []
    for row in grid.all_rows():
        try:
            config = recipe.resolve(row.settings)
        except InputError as error:
            if not requested:
                continue
            raise InputError(f"Grid '{grid.name}', row '{row.name}': {error}") from None
        runs = {seed: run_id(config, seed, data_id) for seed in seeds}
        rows.append(
            StudyRow(name=row.name, label=row.label or row.name, settings=config, runs=runs)
        )
    return StudyGrid(
        name=grid.name,
        title=grid.title or grid.name,
        base=grid.base,
        sweep=grid.sweep is not None,
        requested=requested,
        rows=rows,
    )


def plan_sweep(
    axes: Mapping[str, Sequence[Any]], recipe: Recipe, seeds: Sequence[int], data_id: str
) -> StudyGrid:
    """A row for each combination. The base is the row that equals the recipe, or else the first."""
    rows = []
    for values in spaces.combinations(axes):
        name = spaces.spell(values)
        try:
            config = spaces.resolve(recipe, values)
        except InputError as error:
            raise InputError(f"--sweep, at {name}: {error}") from None
        runs = {seed: run_id(config, seed, data_id) for seed in seeds}
        rows.append(StudyRow(name=name, label=name, settings=config, runs=runs, values=values))
    base = rows[0]
    with suppress(InputError):  # --set may be possible only with the swept values
        unswept = recipe.resolve()
        base = next((row for row in rows if row.settings == unswept), base)
    return StudyGrid(
        name="-".join(["sweep", *axes]),
        title=f"The effect of {' and '.join(axes)}",
        base=base.name,
        sweep=False,
        requested=True,
        rows=rows,
        axes=list(axes),
    )


def record_study(
    workspace: Location, recipe: Recipe, data_id: str, data_name: str, grids: Sequence[StudyGrid]
) -> StudyRecord:
    """Add grids to the study of this recipe and data."""
    id = digest([data_id, recipe.preset, recipe.overrides])
    file = workspace / "studies" / f"{id}.json"
    with file.lock():
        known = _read(file).grids if file.exists() else {}
        for row in (row for grid in known.values() for row in grid.rows):
            # Once a plugin or an encoder is edited, the study no longer shows the old scores.
            if is_at_hand(row.settings) and contents_of(row.settings):
                row.runs = {seed: run_id(row.settings, seed, data_id) for seed in row.runs}
        for grid in grids:
            known[grid.name] = _merged(known[grid.name], grid) if grid.name in known else grid
        study = StudyRecord(
            id=id,
            data_id=data_id,
            data_name=data_name,
            preset=recipe.name,
            overrides=recipe.overrides,
            updated=time.time(),
            grids=known,
        )
        file.write_json(study.model_dump(mode="json"))
    return study


def all_studies(workspace: Location) -> list[StudyRecord]:
    """The most recently tuned comes first."""
    studies = map(_read, (workspace / "studies").children())
    return sorted(studies, key=lambda study: -study.updated)


def _read(file: Location) -> StudyRecord:
    try:
        return StudyRecord(**file.read_json(FORMAT))
    except ValidationError as error:
        raise InputError(f"{file} is damaged. Delete it and run `tune` again.") from error


def _merged(old: StudyGrid, new: StudyGrid) -> StudyGrid:
    """The newer definition, with the older one's further seeds and, in a sweep, further values."""
    if not (old.requested and new.requested):
        return old if old.requested else new
    rows = {row.name: row for row in old.rows if new.sweep or new.axes}
    for row in new.rows:
        earlier = next((r.runs for r in old.rows if r.runs.items() & row.runs.items()), {})
        rows[row.name] = row.model_copy(update={"runs": earlier | row.runs})
    return new.model_copy(update={"rows": list(rows.values())})
