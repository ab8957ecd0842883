"""`reproduce`: from the data to the report."""

import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from a3net.errors import InputError
from jobs import options
from jobs.commands.preprocess import show_dataset
from jobs.commands.tune import name_failures, show_runs
from jobs.output import print_json
from jobs.plugin_option import Plugins
from jobs.read_options import Columns, Encoding, read_options


def reproduce(
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[SOURCE]", help="A folder or zip. Default: WebQA, downloaded if need be."
        ),
    ] = None,
    sample: Annotated[
        bool, typer.Option("--sample", help="A small study on the built-in synthetic sample.")
    ] = False,
    lexicon: options.Lexicon = None,
    columns: Columns = None,
    encoding: Encoding = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="For the report. Default: in the workspace."),
    ] = None,
    force: options.Force = False,
    grid: options.Grid = "all",
    seeds: options.Seeds = 3,
    targets: options.Targets = None,
    epsilons: options.Epsilons = None,
    preset: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="Default: paper, or with --sample a tiny network."),
    ] = None,
    assignments: options.Set = None,
    plugins: Plugins = None,
    dry_run: options.DryRun = False,
    workers: options.Workers = 1,
    device: options.Device = "auto",
    trials_per_gpu: options.TrialsPerGpu = 1,
    rerun: options.Rerun = False,
    reuse: options.Reuse = False,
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
    from pipeline.cluster.session import ray_session
    from pipeline.console import say
    from pipeline.data.dataset import open_dataset
    from pipeline.data.preprocess.stage import preprocess
    from pipeline.launch.driver import Launch
    from pipeline.report import PAGE, report_folder, write_report
    from pipeline.storage import Location
    from pipeline.tuning.scoring_tasks import stress_runs, unstressed_runs
    from pipeline.tuning.study import load_request, tune

    if data and (source or sample or lexicon or columns or encoding):
        raise InputError(
            "--data is preprocessed already, so it takes no SOURCE, sample, lexicon, columns or "
            "encoding."
        )
    preset = preset or ("sample" if sample else "paper")
    request = load_request(grid, seeds, targets, epsilons, preset, assignments)
    launch = Launch(workers, device, trials_per_gpu, address, tracking_uri, rerun, reuse)
    place, reading, stdout = Location(workspace), read_options(columns, encoding), sys.stdout
    report_folder(out or place / "report", force)
    # The sample is too small to need Ray Data or Ray Train, and passes through both to show them.
    tour = sample and not dry_run

    with ExitStack() as stack:
        if tour:
            stack.enter_context(ray_session(place, address))
        if data:
            dataset = open_dataset(place, data)
        else:
            dataset = preprocess(
                place,
                source,
                lexicon=lexicon,
                sample=sample,
                address=address,
                options=reading,
                always_ray=tour,
            )
        if not as_json:
            with redirect_stdout(stdout):
                show_dataset(dataset)
        grids = request.plan(dataset.id)
        if not dry_run and (rerun or unstressed_runs(place, grids)):
            stack.enter_context(ray_session(place, address))  # one for training and stress
        result = tune(place, dataset, request, launch, checkpoint_seconds, dry_run, tour)
        name_failures(result)
        if not dry_run:
            stress_runs(place, unstressed_runs(place, grids), dataset, device, address)

    if dry_run:
        print_json(result) if as_json else show_runs(result)
        return
    report = write_report(
        place, out, data=dataset.id, study=result["study"], tracking_uri=tracking_uri, force=force
    )
    if as_json:
        print_json({**result, "report": str(report.folder / PAGE)})
    else:
        print_report(report)
    if failed := sum(bool(run["error"]) for run in result["runs"]):
        say(f"{failed} of the runs failed; their errors are above.")
        raise typer.Exit(1)
