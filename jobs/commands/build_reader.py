"""`build-reader`: a general reader from openly licensed data, fine-tuned on the user's own."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from jobs import options
from jobs.commands.train import deliver, train_run
from jobs.output import show
from jobs.read_options import Columns, Encoding, read_options


def build_reader(
    export: Annotated[str, typer.Option(metavar="FOLDER", help="Write the model here.")],
    source: Annotated[
        Path | None,
        typer.Argument(metavar="[SOURCE]", help="Your own labelled data, to fine-tune on."),
    ] = None,
    open_folder: Annotated[
        Path | None,
        typer.Option("--open", metavar="FOLDER", help="Holds the open sets. Default: download."),
    ] = None,
    assignments: options.Set = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N")] = 0,
    columns: Columns = None,
    encoding: Encoding = None,
    lexicon: options.Lexicon = None,
    force: options.Force = False,
    workers: options.Workers = 1,
    device: options.Device = "auto",
    rerun: options.Rerun = False,
    reuse: options.Reuse = False,
    checkpoint_seconds: options.CheckpointSeconds = options.DEFAULT_CHECKPOINT_SECONDS,
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    address: options.Address = None,
    tracking_uri: options.TrackingUri = None,
    as_json: options.Json = False,
) -> None:
    """Train a general Chinese reader on open data (17 MB), and then on SOURCE if it is given."""
    from pipeline.cluster.session import ray_session
    from pipeline.console import say
    from pipeline.data.open_sets import local_open_files
    from pipeline.data.preprocess.stage import preprocess
    from pipeline.experiment.model_folders import check_destination
    from pipeline.experiment.presets import load_recipe
    from pipeline.launch.driver import Launch
    from pipeline.storage import Location

    place, reading = Location(workspace), read_options(columns, encoding)
    general, tuning = (load_recipe(name, assignments or ()) for name in ("reader", "fine-tune"))
    general.resolve()
    launch = Launch(workers, device, 1, address, tracking_uri, rerun, reuse)
    check_destination(export, force=force, inputs=[source] if source else ())
    own = None
    if source:  # first, so that a mistake in it does not wait for a training
        own = preprocess(place, source, lexicon=lexicon, address=address, options=reading)
    files = local_open_files(place, open_folder)
    train, (validation,), (test,) = (
        [path for file, path in files.items() if file.use == use]
        for use in ("train", "validation", "test")
    )
    with ray_session(place, address):
        data = preprocess(place, train=train, validation=validation, name="open", address=address)
        task = train_run(place, data, general, seed, None, launch, checkpoint_seconds)
        if own:
            tuning = replace(tuning, overrides={"train.replay_data": data.id} | tuning.overrides)
            task = train_run(place, own, tuning, seed, task.run.model, launch, checkpoint_seconds)

    from pipeline.evaluation.model_card import model_card, score_on_cmrc

    say("Scoring CMRC 2018 dev.")
    cmrc, scores = score_on_cmrc(task.run.model, test)
    card = model_card(task.run, own, cmrc)
    deliver(
        task, export, force, as_json, card, {"cmrc_dev": cmrc} | ({} if own else {"test": scores})
    )
    if not as_json:
        show(f"CMRC 2018 dev, official measures: exact {cmrc['exact']:.1f}, F1 {cmrc['f1']:.1f}.")
