"""`reproduce`: from the data to the report."""

from pathlib import Path
from typing import Annotated

import typer

from a3net.errors import InputError
from jobs import options
from jobs.commands.preprocess import show_dataset
from jobs.commands.tune import name_failures, show_runs
from jobs.output import print_json


def reproduce(
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[SOURCE]", help="A folder or zip. Default: what `download` fetched."
        ),
    ] = None,
    sample: Annotated[
        bool, typer.Option("--sample", help="A small study on the built-in synthetic sample.")
    ] = False,
    lexicon: options.Lexicon = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="For the report. Default: in the workspace."),
    ] = None,
    grid: options.Grid = "all",
    seeds: options.Seeds = 3,
    targets: options.Targets = None,
    epsilons: options.Epsilons = None,
    preset: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="Default: paper, or with --sample a tiny network."),
    ] = None,
    assignments: options.Set = None,
    dry_run: options.DryRun = False,
    workers: options.Workers = 1,
    device: options.Device = "auto",
    trials_per_gpu: options.TrialsPerGpu = 1,
    rerun: options.Rerun = False,
    checkpoint_seconds: options.CheckpointSeconds = options.DEFAULT_CHECKPOINT_SECONDS,
    data: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A data set already in the workspace, for SOURCE."),
    ] = None,
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    address: options.Address = None,
    tracking_uri: options.TrackingUri = None,
    as_json: options.Json = False,
) -> None:
    """Preprocess, train the paper's grids, stress the main models, and write the report."""
    from jobs.commands.report import print_report
    from jobs.recipes import load_request
    from pipeline.data.dataset import open_dataset
    from pipeline.data.preprocess.stage import preprocess
    from pipeline.launch.driver import Launch
    from pipeline.report import PAGE, write_report
    from pipeline.storage import Location
    from pipeline.tuning.grid_search import tune
    from pipeline.tuning.stress_tasks import stress_runs, unstressed_runs

    if data and (source or sample or lexicon):
        raise InputError(
            "--data is preprocessed already, so it takes no SOURCE, sample or lexicon."
        )
    preset = preset or ("sample" if sample else "paper")
    request = load_request(grid, seeds, targets, epsilons, preset, assignments)
    launch = Launch(workers, device, trials_per_gpu, address, tracking_uri, rerun)
    place = Location(workspace)
    if data:
        dataset = open_dataset(place, data)
    else:
        dataset = preprocess(place, source, lexicon=lexicon, sample=sample, address=address)
    if not as_json:
        show_dataset(dataset)

    result = tune(place, dataset, request, launch, checkpoint_seconds, dry_run)
    if dry_run:
        print_json(result) if as_json else show_runs(result, dataset)
        return
    try:
        unstressed = unstressed_runs(place, request.plan(dataset.id))
        stress_runs(place, unstressed, dataset, device, address)
        folder, study = Location(out) if out else None, result["study"]
        report = write_report(
            place, folder, data=dataset.id, study=study, tracking_uri=tracking_uri
        )
        if as_json:
            print_json({**result, "report": str(report.folder / PAGE)})
        else:
            print_report(report)
    finally:
        name_failures(result)
    raise typer.Exit(1 if any(run["error"] for run in result["runs"]) else 0)
