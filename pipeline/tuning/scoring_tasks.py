"""Scores finished runs on further tests, as Ray tasks. A cluster's head has no cores for that."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from a3net.errors import InputError
from a3net.plugins import Plugin, install_plugins, loaded_plugins
from a3net.scoring.metrics import METRICS, default_metric
from pipeline.cluster.session import ray_session
from pipeline.console import say
from pipeline.data.dataset import Dataset
from pipeline.evaluation.abstention import abstains_on
from pipeline.evaluation.file_tests import FileTest
from pipeline.evaluation.gold import Gold, StrPath, read_gold
from pipeline.evaluation.lookup import study_metric
from pipeline.evaluation.progress import with_progress
from pipeline.evaluation.tests import EPSILONS, final_split, keep_stress, run_metric, stress_scores
from pipeline.experiment.model_folders import find_model, open_model
from pipeline.experiment.presets import Listed, parse_epsilons
from pipeline.experiment.runs import RunFolder
from pipeline.experiment.studies import StudyGrid, choose_study
from pipeline.ingest import ReadOptions
from pipeline.report import Outcome, StudySummary, summarize_study
from pipeline.storage import Location, StorageUnavailable

if TYPE_CHECKING:
    from a3net.models.base import Model
    from pipeline.cluster.resources import Placement
    from pipeline.evaluation.stress import Stress

# A lost worker or an outage of S3 is not the task's fault.
_RETRIES: dict[str, Any] = {"max_retries": 25, "retry_exceptions": [StorageUnavailable]}

# A folder that the workers can read, or the files of one that they cannot.
ModelSource = Location | dict[str, bytes]
Answerer = Callable[["Model"], Any]


@dataclass(frozen=True)
class StudyEvaluation:
    file: FileTest
    summary: StudySummary

    @property
    def rows(self) -> list[dict[str, Any]]:
        """Each row's mean and its difference from the base, in the study's metric."""
        results = self.summary.results
        metric = results.metric.name

        def figures(row: dict[str, Any]) -> dict[str, Any]:
            gain = (row["difference"] or {}).get(metric, {})
            keys = "difference", "low", "high", "conclusion"
            return {
                **row["scores"][metric],
                **{k: gain.get(k) for k in keys},
                "scores": row["scores"],
            }

        whole, *worst = (Outcome.of(results, results.grids, test).rows for test in self.file.tests)
        return [
            {key: row[key] for key in ("grid", "name", "label", "settings", "seeds")}
            | figures(row)
            | {"worst_case": figures(worst[0][place]) if worst else None}
            for place, row in enumerate(whole)
        ]

    def as_json(self) -> dict[str, Any]:
        report = self.summary.report
        found = {"study": report.identity["study"], "file": self.file.name, "test": self.file.id}
        found |= {"metric": report.metric.name, "pairs": len(self.file.gold.ids)}
        found |= {"seen": self.file.seen, "cautions": report.cautions, "rows": self.rows}
        return found | self.summary.files(self.file.tests[0].name)


def evaluate_study(
    workspace: Location,
    study: str,
    file: Path,
    *,
    split: str | None = None,
    options: ReadOptions | None = None,
    device: str = "auto",
    address: str | None = None,
    tracking_uri: str | None = None,
) -> StudyEvaluation:
    """Score the study's finished runs on a file, unless they have been, and write its report."""
    dataset, chosen = choose_study(workspace, None, study)
    assert chosen
    ids = chosen.run_ids
    if not (runs := [run for id in ids if (run := RunFolder.at(workspace, id)).done]):
        raise InputError(f"No run of the study {study} has finished. Start its tune command again.")
    test = FileTest.read(file, dataset, split, options).add_to(workspace, chosen.id)
    test = replace(test, abstains=abstains_on(study_metric(chosen, dataset), test.gold))
    if runs := [run for run in runs if not test.is_scored(run)]:
        say(f"Scoring {len(runs)} of the study's {len(ids)} runs on {test.name}.")
        with ray_session(workspace, address):
            answered = _on_ray([run.model for run in runs], lambda: test.answer, device)
            for number, answers in with_progress(answered, len(runs), "Runs scored"):
                test.keep(runs[number], answers)
    summary = summarize_study(workspace, chosen.id, (), tracking_uri)
    return StudyEvaluation(next(f for f in summary.results.files if f.id == test.id), summary)


def unstressed_runs(workspace: Location, grids: Sequence[StudyGrid]) -> list[RunFolder]:
    """The runs whose scores or answers under stress the report still lacks."""
    rows = [row for grid in grids for row in grid.rows if row.stressed]
    runs = dict.fromkeys(RunFolder.at(workspace, id) for row in rows for id in row.runs.values())
    last = "stress/distractor"  # 0.1.0 kept no answers, and 0.2.0 changed no English text
    return [r for r in runs if not (r.read("stress") and r.predictions(last).exists())]


def stress_runs(
    workspace: Location,
    runs: Sequence[RunFolder],
    dataset: Dataset,
    device: str = "auto",
    address: str | None = None,
) -> None:
    """Keep the answers under stress, and write `stress.json`, for those that have finished."""
    runs, split = [run for run in runs if run.done], final_split(dataset)
    if not runs or not (gold := (whole := Gold.of_split(dataset, split)).positives()).pairs:
        return
    abstain = abstains_on(run_metric(runs[0]), whole)  # as they did on the unchanged split
    say(f"Measuring the robustness of {len(runs)} models.")
    with ray_session(workspace, address):
        prepare = partial(_stress_answerer, gold.questions, EPSILONS, 0, abstain)
        answered = _on_ray([run.model for run in runs], prepare, device)
        for number, answers in with_progress(answered, len(runs), "Models stressed"):
            keep_stress(runs[number], split, gold, answers)


def stress_model(
    workspace: Location,
    model: StrPath,
    file: Path,
    *,
    epsilons: Listed | None = None,
    seed: int = 0,
    split: str | None = None,
    lexicon: Path | None = None,
    options: ReadOptions | None = None,
    device: str = "auto",
    address: str | None = None,
) -> dict[str, Any]:
    """One model's scores under each condition, in this process or on the cluster at `address`."""
    from a3net.model_io import model_files

    sizes = parse_epsilons(epsilons) or EPSILONS
    loaded = open_model(find_model(workspace, model), "cpu" if address else device)
    whole = read_gold(file, split, lexicon, options)[0]
    gold, metric = whole.positives(), METRICS[default_metric(whole.text)]
    if not gold.pairs:
        raise InputError(f"{file} has no passage that is labelled with its answer.")
    prepare = partial(_stress_answerer, gold.questions, sizes, seed, abstains_on(metric, whole))
    if address:
        with ray_session(None, address):  # the model travels, so the nodes need share no folder
            ((_, answers),) = _on_ray([model_files(loaded)], prepare, device)
    else:
        answers = prepare()(loaded, progress=True)
    return stress_scores(gold, metric, answers)


def _on_ray(
    models: Sequence[ModelSource], prepare: Callable[[], Answerer], device: str
) -> Iterator[tuple[int, Any]]:
    """Each model's place in `models` and its answers, as they finish on the connected Ray."""
    import ray

    from pipeline.cluster.resources import plan

    placement = plan(device, workers=1, trials=len(models))
    answerer = ray.remote(**_RETRIES)(_prepare).remote(prepare)
    answer = ray.remote(num_cpus=placement.cpus, num_gpus=placement.gpus, **_RETRIES)(_answer)
    shared = placement, loaded_plugins()
    pending = {answer.remote(answerer, model, *shared): i for i, model in enumerate(models)}
    while pending:
        (done,), _ = ray.wait(list(pending))
        try:
            result = ray.get(done)
        except InputError as error:  # as Ray raises it, its text is a traceback
            raise getattr(error, "cause", error) from None
        yield pending.pop(done), result


def _prepare(prepare: Callable[[], Answerer]) -> Answerer:
    return prepare()


# Only the workers pay for importing torch.
def _stress_answerer(*arguments: Any) -> "Stress":
    from pipeline.evaluation.stress import Stress

    return Stress(*arguments)


def _answer(
    answerer: Answerer, source: ModelSource, placement: "Placement", plugins: Sequence[Plugin]
) -> Any:
    from a3net.model_io import model_from_files
    from pipeline.training.device import prepare_device

    install_plugins(plugins)
    device = prepare_device(placement.device, placement.cpus)
    if isinstance(source, Location):
        return answerer(open_model(source).to(device))
    return answerer(model_from_files(source.__getitem__, "MODEL").to(device))
