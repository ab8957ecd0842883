"""`tune`: a grid, a sweep or a search."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from a3net.errors import InputError
from jobs import options
from jobs.output import caveats, print_json, show, show_table
from jobs.plugin_option import Plugins

if TYPE_CHECKING:
    from pipeline.data.dataset import Dataset
    from pipeline.storage import Location

_SEEDS, _TRIALS = 3, 20

Grid = Annotated[
    str | None,
    typer.Option(metavar="NAME|FILE", help="A built-in grid, such as eps or all, or a YAML file."),
]
Sweep = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=A,B,…", help="Try these values. Repeated, every combination."),
]
Search = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=LOW:HIGH[:log]|KEY=A,B,…",
        help="Search these values, and stop poor trials early. Repeat it for more settings.",
    ),
]
Seeds = Annotated[
    int | None, typer.Option(min=1, metavar="N", help=f"Runs for each row. Default: {_SEEDS}.")
]
Trials = Annotated[
    int | None, typer.Option(min=1, metavar="N", help=f"Of a search. Default: {_TRIALS}.")
]


def tune(
    grid: Grid = None,
    sweep: Sweep = None,
    search: Search = None,
    seeds: Seeds = None,
    trials: Trials = None,
    targets: options.Targets = None,
    epsilons: options.Epsilons = None,
    preset: options.Preset = "paper",
    assignments: options.Set = None,
    plugins: Plugins = None,
    dry_run: options.DryRun = False,
    workers: options.Workers = 1,
    device: options.Device = "auto",
    trials_per_gpu: options.TrialsPerGpu = 1,
    rerun: options.Rerun = False,
    reuse: options.Reuse = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace a search's preset that has been edited.")
    ] = False,
    checkpoint_seconds: options.CheckpointSeconds = options.DEFAULT_CHECKPOINT_SECONDS,
    data: options.Data = None,
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    address: options.Address = None,
    tracking_uri: options.TrackingUri = None,
    as_json: options.Json = False,
) -> None:
    """Find the best settings with a grid, a sweep or a search. Finished runs are kept."""
    from pipeline.data.dataset import open_dataset
    from pipeline.launch.driver import Launch
    from pipeline.storage import Location
    from pipeline.tuning import study
    from pipeline.tuning.search import load_search
    from pipeline.tuning.search import search as run_search
    from pipeline.tuning.study import load_request, load_sweep

    if sum(map(bool, (grid, sweep, search))) != 1:
        raise InputError("Give one of --grid, --sweep and --search, such as --grid eps.")
    if (targets or epsilons) and not grid:
        raise InputError("--target and --epsilon go with --grid. Name adversarial.epsilon.TARGET.")
    if seeds if search else trials:
        raise InputError("--trials goes with --search, and --seeds with --grid or --sweep.")
    place = Location(workspace)
    launch = Launch(workers, device, trials_per_gpu, address, tracking_uri, rerun, reuse)

    if search:
        wanted = load_search(search, trials or _TRIALS, preset, assignments)
        dataset = open_dataset(place, data)
        found = run_search(place, dataset, wanted, launch, checkpoint_seconds, dry_run, force)
        print_json(found) if as_json else _show_search(found, dataset)
        # Some settings of a wide range are expected to fail.
        raise typer.Exit(0 if found["best"] or dry_run else 1)

    if grid:
        request = load_request(grid, seeds or _SEEDS, targets, epsilons, preset, assignments)
    else:
        request = load_sweep(sweep or (), seeds or _SEEDS, preset, assignments)
    dataset = open_dataset(place, data)
    result = study.tune(place, dataset, request, launch, checkpoint_seconds, dry_run)
    try:
        if dry_run:
            print_json(result) if as_json else show_runs(result)
        else:
            _answer(place, result, tracking_uri, as_json)
    finally:
        name_failures(result)
    raise typer.Exit(1 if any(run["error"] for run in result["runs"]) else 0)


def _answer(workspace: "Location", result: dict[str, Any], uri: str | None, as_json: bool) -> None:
    from jobs.commands.report import print_summary
    from pipeline.report import summarize_study

    summary = summarize_study(workspace, result["study"], result["grids"], uri)
    print_json(result | summary.as_json()) if as_json else print_summary(summary)


def show_runs(result: dict[str, Any]) -> None:
    """What a dry run shows."""
    runs = result["runs"]
    rows = [[r["run"], r["name"], r["seed"], "done" if r["done"] else "to do"] for r in runs]
    show_table(["Run", "Row", "Seed", "State"], rows, labels=4)
    show(f"{sum(run['done'] for run in runs)} of {len(runs)} runs are done.")


def name_failures(result: dict[str, Any]) -> None:
    from pipeline.console import say

    for run in result["runs"]:
        if run["error"]:
            say(f"Failed: {run['name']}, seed {run['seed']} (run {run['run']}): {run['error']}")


def _show_search(found: dict[str, Any], dataset: "Dataset") -> None:
    from pipeline.console import say
    from pipeline.experiment.spaces import spell, spell_value

    trials, best = found["trials"], found["best"]
    rows = []
    for number, trial in enumerate(trials, 1):
        ends = {"done": "finished", "stopped": "stopped", "error": "failed"}
        end = next((word for key, word in ends.items() if trial[key]), "to do")
        score = "" if trial["validation_fuzzy"] is None else f"{trial['validation_fuzzy']:.2f}"
        rows.append(
            [number, end, *map(spell_value, trial["settings"].values()), trial["epochs"], score]
        )
        if trial["error"]:
            say(f"Failed: trial {number} (run {trial['run']}): {trial['error']}")
    if trials:
        show_table(
            ["Trial", "State", *trials[0]["settings"], "Epochs", "Validation Fuzzy"], rows, 2
        )
    stopped, epochs = (sum(trial[key] for trial in trials) for key in ("stopped", "epochs"))
    show(f"{len(trials)} trials took {epochs} epochs; {stopped} were stopped early.")
    if best:
        show(f"Best on validation: {spell(best['settings'])} (run {best['run']}).")
        show("It is the best of many tries with one seed, so its validation score is optimistic.")
        for note in caveats(dataset.synthetic, dataset.manifest["official_lexicon"]):
            show(note)
    if found["preset"]:
        show(f"To use these settings: --preset {found['preset']}")
