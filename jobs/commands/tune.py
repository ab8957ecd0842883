"""`tune`: a grid of runs."""

from typing import TYPE_CHECKING, Any

import typer

from jobs import options
from jobs.output import caveats, print_json, show, show_table

if TYPE_CHECKING:
    from pipeline.data.dataset import Dataset


def tune(
    grid: options.Grid,
    seeds: options.Seeds = 3,
    targets: options.Targets = None,
    epsilons: options.Epsilons = None,
    preset: options.Preset = "paper",
    assignments: options.Set = None,
    dry_run: options.DryRun = False,
    workers: options.Workers = 1,
    device: options.Device = "auto",
    trials_per_gpu: options.TrialsPerGpu = 1,
    rerun: options.Rerun = False,
    checkpoint_seconds: options.CheckpointSeconds = options.DEFAULT_CHECKPOINT_SECONDS,
    data: options.Data = None,
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    address: options.Address = None,
    tracking_uri: options.TrackingUri = None,
    as_json: options.Json = False,
) -> None:
    """Train every row of a grid with several seeds. Finished runs are not trained again."""
    from jobs.recipes import load_request
    from pipeline.data.dataset import open_dataset
    from pipeline.launch.driver import Launch
    from pipeline.storage import Location
    from pipeline.tuning.grid_search import tune as stage

    request = load_request(grid, seeds, targets, epsilons, preset, assignments)
    launch = Launch(workers, device, trials_per_gpu, address, tracking_uri, rerun)
    dataset = open_dataset(Location(workspace), data)
    result = stage(Location(workspace), dataset, request, launch, checkpoint_seconds, dry_run)
    print_json(result) if as_json else show_runs(result, dataset)
    name_failures(result)
    raise typer.Exit(1 if any(run["error"] for run in result["runs"]) else 0)


def show_runs(result: dict[str, Any], dataset: "Dataset") -> None:
    def figure(run: dict[str, Any], split: str) -> str:
        return f"{run[split]['fuzzy']['f1']:.2f}" if run.get(split) else ""

    runs = result["runs"]
    rows = [
        [r["run"], r["name"], r["seed"], _state(r), figure(r, "validation"), figure(r, "test")]
        for r in runs
    ]
    show_table(["Run", "Row", "Seed", "State", "Validation Fuzzy", "Test Fuzzy"], rows, labels=4)
    show(f"{sum(run['done'] for run in runs)} of {len(runs)} runs are done.")
    for note in caveats(dataset.synthetic, dataset.manifest["official_lexicon"]):
        show(note)


def name_failures(result: dict[str, Any]) -> None:
    from pipeline.console import say

    for run in result["runs"]:
        if run["error"]:
            say(f"Failed: {run['name']}, seed {run['seed']} (run {run['run']}): {run['error']}")


def _state(run: dict[str, Any]) -> str:
    return "done" if run["done"] else "failed" if run["error"] else "to do"
