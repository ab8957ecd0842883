"""`tune --name NAME`: a stored study again, with more seeds if they are asked for."""

import os
import shlex

from a3net.errors import InputError
from pipeline.experiment.grids import check_size
from pipeline.experiment.history import plugins_behind
from pipeline.experiment.identity import is_at_hand
from pipeline.experiment.runs import RunFolder
from pipeline.experiment.settings import InitialModel, Recipe
from pipeline.experiment.studies import StudyPlan, StudyRecord, seed_range
from pipeline.storage import Location


def plan_extension(
    workspace: Location, study: StudyRecord, seeds: int | None, first_seed: int | None
) -> StudyPlan:
    """The seeds count from the study's own first, unless another is given."""
    _check_at_hand(workspace, study)
    wanted = range(0)
    if seeds is not None or first_seed is not None:
        stored = {seed for row in study.rows for seed in row.runs}
        count = len(stored) if seeds is None else seeds
        check_size(len(study.rows), count)
        wanted = range(first := min(stored) if first_seed is None else first_seed, first + count)
    recipe = Recipe(study.preset, {}, study.overrides, init=_initial_model(workspace, study))
    grids = list(study.grids.values())
    return StudyPlan(recipe, grids, seed_range(wanted), study.given_name, study.id)


def _check_at_hand(workspace: Location, study: StudyRecord) -> None:
    lacking = [row for row in study.rows if not is_at_hand(row.settings)]
    for model in (row.settings.model for row in lacking):
        for folder in filter(os.path.isabs, (getattr(model, name) for name in model.ENCODERS)):
            if not os.path.isdir(folder):
                raise InputError(f"The study {study.name} needs the encoder in {folder}.")
    if lacking:
        plugins = plugins_behind(workspace, (id for row in lacking for id in row.runs.values()))
        kept = [
            f" Its code is kept: --plugin {shlex.quote(str(p.folder(workspace) / p.file))}"
            + (", with that folder on PYTHONPATH." if p.modules else ".")
            for p in plugins
        ]
        raise InputError(
            f"The study {study.name} needs a plugin for its row '{lacking[0].name}', and stored "
            f"code runs only if you name it. Add --plugin FILE.py.{''.join(kept)}"
        )


def _initial_model(workspace: Location, study: StudyRecord) -> InitialModel | None:
    if not study.init:
        return None
    runs = (RunFolder.at(workspace, id) for id in study.run_ids)
    if not (run := next((run for run in runs if run.done and run.initial_model.exists()), None)):
        raise InputError(
            f"No finished run of {study.name} holds the model that it starts from. Give its "
            "whole command again, with --init."
        )
    files = {file.name: file.read_bytes() for file in run.initial_model.children()}
    return InitialModel(files, study.init, {}, lambda config: None)
