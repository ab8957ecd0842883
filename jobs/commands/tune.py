"""`tune` and `reproduce`: a study."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from jobs import options
from jobs.commands.report import print_report, print_summary
from jobs.output import caveats, print_json, show, show_table
from pipeline.console import say

if TYPE_CHECKING:
    from pipeline import Study

Sweep = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=A,B,…", help="Try these values. Repeated, every combination."),
]
FirstSeed = Annotated[
    int | None, typer.Option(min=0, metavar="N", help="For fresh seeds. Default: 0.")
]
Search = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=LOW:HIGH[:log]|KEY=A,B,…",
        help="Search these values, and stop poor trials early. Repeat it for more settings.",
    ),
]


@options.trains
def tune(
    context: typer.Context,
    grid: options.Grids = None,
    sweep: Sweep = None,
    search: Search = None,
    name: options.Name = None,
    seeds: options.Seeds = None,
    first_seed: FirstSeed = None,
    trials: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Of a search. Default: 20.")
    ] = None,
    target: options.Targets = None,
    epsilon: options.Epsilons = None,
    preset: options.Preset = None,
    settings: options.Set = None,
    init: options.Init = None,
    dry_run: options.DryRun = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace a search's preset that has been edited.")
    ] = False,
    data: options.Data = None,
    trials_per_gpu: options.TrialsPerGpu = 1,
    as_json: options.Json = False,
    **training: Any,
) -> None:
    """Find the best settings with a grid, a sweep or a search. Finished runs are kept.

    With only --name, go on with that study, to as many --seeds as are given.
    """
    work, keywords = options.workspace_and_keywords(context)
    found = work.tune(**keywords)
    if not search:
        _end(found, as_json)
    print_json(found.result) if as_json else _show_search(found.result)
    # Some settings of a wide range are expected to fail.
    raise typer.Exit(0 if found.best or dry_run else 1)


@options.trains
def reproduce(
    context: typer.Context,
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[SOURCE]", help="A folder or zip. Default: WebQA, downloaded if need be."
        ),
    ] = None,
    sample: Annotated[
        bool, typer.Option("--sample", help="A small study on the built-in synthetic sample.")
    ] = False,
    data: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A data set already in the workspace, for SOURCE."),
    ] = None,
    lexicon: options.Lexicon = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
    grid: options.Grids = None,
    name: options.Name = None,
    seeds: options.Seeds = None,
    first_seed: FirstSeed = None,
    target: options.Targets = None,
    epsilon: options.Epsilons = None,
    preset: options.Preset = None,
    settings: options.Set = None,
    dry_run: options.DryRun = False,
    out: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="For the report. Default: in the workspace."),
    ] = None,
    force: options.Force = False,
    trials_per_gpu: options.TrialsPerGpu = 1,
    as_json: options.Json = False,
    **training: Any,
) -> None:
    """Preprocess, train the paper's grids, stress the main models, and write the report."""
    work, keywords = options.workspace_and_keywords(context)
    step = "reproduce YOUR_DATA --preset quick" if sample else "ui"
    if (workspace := training["workspace"]) != options.DEFAULT_WORKSPACE:
        step += f" --workspace {shlex.quote(workspace)}"
    purpose = "run the study on real data" if sample else "browse the runs"
    _end(work.reproduce(**keywords), as_json, f"Next, {purpose}: a3net-pipeline {step}")


def _end(study: "Study", as_json: bool, next_step: str = "") -> NoReturn:
    tuning = study.tuning
    assert tuning
    if as_json:
        print_json(tuning.as_json())
    elif tuning.summary:
        print_summary(tuning.summary)
    elif tuning.report:
        print_report(tuning.report)
        show(next_step)
    else:
        runs = tuning.runs
        rows = [[r["run"], r["name"], r["seed"], "done" if r["done"] else "to do"] for r in runs]
        show_table(["Run", "Row", "Seed", "State"], rows, labels=4)
        show(f"{sum(run['done'] for run in runs)} of {len(runs)} runs are done.")
    if tuning.errors:
        say(f"{len(tuning.errors)} of the runs failed; their errors are above.")
    raise typer.Exit(1 if tuning.errors else 0)


def _show_search(found: dict[str, Any]) -> None:
    from a3net.scoring.metrics import METRICS
    from pipeline.experiment.spaces import spell, spell_value

    trials, best, metric = found["trials"], found["best"], METRICS[found["metric"]]
    ends, rows = {"done": "finished", "stopped": "stopped", "error": "failed"}, []
    for number, trial in enumerate(trials, 1):
        end = next((word for key, word in ends.items() if trial[key]), "to do")
        score = trial[f"validation_{metric.name}"]
        figures = trial["epochs"], "" if score is None else f"{score:.2f}"
        rows.append([number, end, *map(spell_value, trial["settings"].values()), *figures])
    if trials:
        header = ["Trial", "State", *trials[0]["settings"], "Epochs", f"Validation {metric.label}"]
        show_table(header, rows, labels=2)
    stopped, epochs = (sum(trial[key] for trial in trials) for key in ("stopped", "epochs"))
    show(f"{len(trials)} trials took {epochs} epochs; {stopped} were stopped early.")
    if best:
        show(f"Best on validation: {spell(best['settings'])} (run {best['run']}).")
        show("It is the best of many tries with one seed, so its validation score is optimistic.")
        for note in caveats(found["synthetic"], metric.is_comparable(found)):
            show(note)
    if found["preset"]:
        show(f"To use these settings: --preset {found['preset']}")
