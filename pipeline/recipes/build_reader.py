"""`build-reader`: a general reader from openly licensed data, fine-tuned on the user's own."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.console import say
from pipeline.data.dataset import Dataset
from pipeline.data.open_sets import local_open_files
from pipeline.data.preprocess.stage import preprocess
from pipeline.experiment.model_folders import check_destination
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.settings import Assignments
from pipeline.ingest import ReadOptions
from pipeline.launch.options import Launch
from pipeline.outputs import Place
from pipeline.recipes.train import deliver, train_run
from pipeline.storage import Location


def build_reader(
    workspace: Location,
    export: Place,
    source: Path | None,
    *,
    open_folder: Path | None,
    settings: Assignments,
    seed: int,
    options: ReadOptions,
    lexicon: Path | None,
    force: bool,
    launch: Launch,
) -> dict[str, Any]:
    """Returns what `--json` prints."""
    recipe, address = load_recipe("reader", settings), launch.address
    config = recipe.resolve()
    check_destination(export, force=force, inputs=[source] if source else ())
    own: Dataset | None = None
    if source:  # first, so that a mistake in it does not wait for a training
        own = preprocess(workspace, source, lexicon=lexicon, address=address, options=options)
    files = local_open_files(workspace, open_folder)
    train, (validation,), (test,) = (
        [path for file, path in files.items() if file.use == use]
        for use in ("train", "validation", "test")
    )
    data = preprocess(workspace, train=train, validation=validation, name="open", address=address)
    run = train_run(workspace, data, recipe, config, seed, launch)
    if own:
        recipe = load_recipe("fine-tune", settings, init=run.model)
        recipe = replace(recipe, overrides={"train.replay_data": data.id} | recipe.overrides)
        run = train_run(workspace, own, recipe, recipe.resolve(), seed, launch)

    from pipeline.evaluation.model_card import model_card, score_on_cmrc

    say("Scoring CMRC 2018 dev.")
    cmrc, scores = score_on_cmrc(run.model, test)
    result = deliver(run, own or data, export, force, model_card(run, own, cmrc))
    return result | {"cmrc_dev": cmrc} | ({} if own else {"test": scores})
