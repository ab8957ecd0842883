"""`train`: one run."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from a3net.errors import InputError
from jobs import options
from jobs.output import caveats, print_json, show, show_table
from jobs.plugin_option import Plugins

if TYPE_CHECKING:
    from pipeline.data.dataset import Dataset
    from pipeline.experiment.settings import Recipe
    from pipeline.experiment.task import Task
    from pipeline.launch.driver import Launch
    from pipeline.storage import Location


def train(
    preset: options.Preset = "paper",
    assignments: options.Set = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N")] = 0,
    init: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Fine-tune this model folder or run.")
    ] = None,
    export: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Write the best model here.")
    ] = None,
    force: options.Force = False,
    plugins: Plugins = None,
    workers: options.Workers = 1,
    device: options.Device = "auto",
    rerun: options.Rerun = False,
    reuse: options.Reuse = False,
    checkpoint_seconds: options.CheckpointSeconds = options.DEFAULT_CHECKPOINT_SECONDS,
    data: options.Data = None,
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    address: options.Address = None,
    tracking_uri: options.TrackingUri = None,
    as_json: options.Json = False,
) -> None:
    """Train one model, or go on from where the same command stopped."""
    from pipeline.data.dataset import open_dataset
    from pipeline.experiment.model_folders import check_destination, files_of, find_model
    from pipeline.experiment.presets import load_recipe
    from pipeline.launch.driver import Launch
    from pipeline.storage import Location

    place, recipe = Location(workspace), load_recipe(preset, assignments or ())
    launch = Launch(workers, device, 1, address, tracking_uri, rerun, reuse)
    start = find_model(place, init) if init else None
    if not start:
        recipe.resolve()  # a wrong setting is refused before a missing data set
    if export:
        check_destination(export, force=force, inputs=files_of(start) if start else ())
    dataset = open_dataset(place, data)
    task = train_run(place, dataset, recipe, seed, start, launch, checkpoint_seconds)
    deliver(task, export, force, as_json)


def train_run(
    workspace: "Location",
    dataset: "Dataset",
    recipe: "Recipe",
    seed: int,
    init: "Location | None",
    launch: "Launch",
    checkpoint_seconds: float,
) -> "Task":
    """The finished task. `init` is the folder of a model to fine-tune."""
    from pipeline.console import say, warn
    from pipeline.data.statistics import too_small
    from pipeline.experiment.task import Task
    from pipeline.launch.driver import check_stored, run_tasks

    start = None
    if init:
        from pipeline.experiment.finetuning import start_from

        start = start_from(init, recipe)
    config, origin = (start.config, start.hash) if start else (recipe.resolve(), None)
    task = Task(workspace, dataset, config, seed, recipe.name, origin, checkpoint_seconds)

    say(f"Run {task.run.id}: preset {recipe.name}, seed {seed}, data set '{dataset.name}'.")
    if not init and (concern := too_small(dataset)):
        warn(concern)
    check_stored([task], launch)
    failures = run_tasks([task], launch, start.files if start else None)
    for failure in failures.values():
        if failure.is_users:
            raise InputError(failure.message)
        say(f"Run {task.run.id} failed, also when tried again:\n{failure.message}")
        raise typer.Exit(1)
    return task


def deliver(
    task: "Task",
    export: str | None,
    force: bool,
    as_json: bool,
    card: str | None = None,
    more: dict[str, Any] | None = None,
) -> None:
    """Export a finished task's model with `card` as its README. Print its result and `more`."""
    from pipeline.experiment.model_folders import export_model
    from pipeline.storage import Location

    if export:
        export_model(task.run.model, export, force=force, card=card)
    result = {
        **(task.run.read("result") or {}),
        "data": task.dataset.name,
        "synthetic": task.dataset.synthetic,
        "model": str(Location(export) if export else task.run.model),
        **(more or {}),
    }
    print_json(result) if as_json else _show(result)


def _show(result: dict[str, Any]) -> None:
    outcome = f"the best of {result['epochs']} epochs was {result['best_epoch']}"
    if result["best_epoch"] == 0:
        outcome = "no epoch scored as well as the starting model, which is kept"
    show(f"Run {result['run']}: {outcome}.")
    scores = {"validation, before fine-tuning": result.get("validation_before")}
    for split in ("validation", "test"):
        scores[split] = result[split]
        scores[f"{split}, passages with an answer"] = result.get("answerable", {}).get(split)
    rows = [
        [label, *(f"{x:.2f}" for x in (s["strict"]["f1"], s["fuzzy"]["f1"], s["character_f1"]))]
        for label, s in scores.items()
        if s
    ]
    show_table(["", "Strict F1", "Fuzzy F1", "Character F1"], rows)
    for note in caveats(result["synthetic"], result["validation"]["comparable"]):
        show(note)
    show(f"The model is in {result['model']}")
