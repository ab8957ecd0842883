"""Runs `stress` as Ray tasks, one a model, on the workers. A cluster's head has no cores for it."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from a3net.errors import InputError
from a3net.plugins import Plugin, install_plugins, loaded_plugins
from a3net.scoring import Lexicon
from pipeline.cluster.session import ray_session
from pipeline.console import say
from pipeline.data.dataset import Dataset
from pipeline.evaluation.stress_examples import EPSILONS, Example, examples_of_split
from pipeline.experiment.runs import Run
from pipeline.experiment.studies import StudyGrid
from pipeline.storage import Location, StorageUnavailable

if TYPE_CHECKING:
    from a3net.models.base import Model
    from pipeline.cluster.resources import Placement
    from pipeline.evaluation.stress import StressTest

# The paper's grids have only these rows stressed. Any other grid has all.
_PAPER_ROWS = {
    "main": ("base", "control", "noise", "adversarial"),
    **dict.fromkeys(("ablation", "targets", "eps"), ()),
}
# A lost worker or an outage of S3 is not the task's fault.
_RETRIES: dict[str, Any] = {"max_retries": 25, "retry_exceptions": [StorageUnavailable]}

# A folder that the workers can read, or the files of one that they cannot.
ModelSource = Location | dict[str, bytes]


def unstressed_runs(workspace: Location, grids: Sequence[StudyGrid]) -> list[Run]:
    """The runs, finished or asked for, whose `stress.json` the report still lacks."""
    runs = {}
    for grid in grids:
        for row in grid.rows:
            if row.name in _PAPER_ROWS.get(grid.name, [row.name]):
                for run in (Run.at(workspace, id) for id in row.runs.values()):
                    if (grid.requested or run.done) and run.read("stress") is None:
                        runs[run.id] = run
    return list(runs.values())


def stress_runs(
    workspace: Location,
    runs: Sequence[Run],
    dataset: Dataset,
    device: str = "auto",
    address: str | None = None,
) -> None:
    """Write the `stress.json` of those of `runs` that have finished."""
    runs = [run for run in runs if run.done]
    split = "test" if "test" in dataset.splits else "validation"
    if not runs or not (examples := examples_of_split(dataset.split(split))):
        return
    say(f"Measuring the robustness of {len(runs)} models.")
    with ray_session(workspace, address):
        models = [run.model for run in runs]
        for number, result in _on_ray(models, examples, dataset.lexicon(), device):
            runs[number].write("stress", {"split": split, **result})


def stress_on_cluster(
    model: "Model",
    examples: Sequence[Example],
    lexicon: Lexicon,
    device: str,
    address: str,
    epsilons: Sequence[float],
    seed: int,
) -> dict[str, Any]:
    """One model's scores. It travels with its task, so the nodes need share no folder."""
    from a3net.model_io import model_files

    with ray_session(None, address):
        ((_, result),) = _on_ray([model_files(model)], examples, lexicon, device, epsilons, seed)
    return result


def _on_ray(
    models: Sequence[ModelSource],
    examples: Sequence[Example],
    lexicon: Lexicon,
    device: str,
    epsilons: Sequence[float] = EPSILONS,
    seed: int = 0,
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each model's place in `models` and its scores, as they finish on the connected Ray."""
    import ray

    from pipeline.cluster.resources import plan

    placement = plan(device, workers=1, trials=len(models))
    test = ray.remote(**_RETRIES)(_prepare).remote(examples, lexicon, seed)
    measure = ray.remote(num_cpus=placement.cpus, num_gpus=placement.gpus, **_RETRIES)(_measure)
    shared = epsilons, placement, loaded_plugins()
    pending = {measure.remote(test, model, *shared): i for i, model in enumerate(models)}
    while pending:
        (done,), _ = ray.wait(list(pending))
        try:
            result = ray.get(done)
        except InputError as error:  # as Ray raises it, its text is a traceback
            raise getattr(error, "cause", error) from None
        yield pending.pop(done), result


def _prepare(examples: Sequence[Example], lexicon: Lexicon, seed: int) -> "StressTest":
    from pipeline.evaluation.stress import StressTest

    return StressTest(examples, lexicon, seed)


def _measure(
    test: "StressTest",
    source: ModelSource,
    epsilons: Sequence[float],
    placement: "Placement",
    plugins: Sequence[Plugin],
) -> dict[str, Any]:
    from a3net.model_io import model_from_files
    from pipeline.experiment.model_folders import open_model
    from pipeline.training.device import prepare_device

    install_plugins(plugins)
    device = prepare_device(placement.device, placement.cpus)
    if isinstance(source, Location):
        model = open_model(source)
    else:
        model = model_from_files(source.__getitem__, "MODEL")
    return test.measure(model.to(device), epsilons)
