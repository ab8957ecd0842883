"""The searcher and its scheduler, driven as Tune drives them, on made-up curves."""

from types import SimpleNamespace

from ray.tune.schedulers import TrialScheduler
from ray.tune.search import Searcher

from pipeline.experiment.curves import SCORE
from pipeline.experiment.presets import load_recipe
from pipeline.experiment.search_records import SearchRecord, SearchTrial
from pipeline.tuning.optuna_asha import RecordedSearch
from pipeline.tuning.search import plan_search
from tests.tasks import small_task


def start(template, *searches, trials=()):
    request = plan_search(load_recipe("quick"), searches, 20)
    record = SearchRecord.new(request.recipe, request.space, "data")
    record.trials += trials
    return record, RecordedSearch(record, template, request.recipe, request.space, rerun=False)


def test_every_possible_combination_is_tried_once(sample_dataset, tmp_path):
    template = small_task(tmp_path, sample_dataset)
    space = "model.whole_spans=true,false", "model.decoding=sum,product", "model.hidden=1:4"
    record, searcher = start(template, *space)
    while (config := searcher.suggest("trial")) != Searcher.FINISHED:
        run = template.of_trial(config).run
        run.write(
            "curves", {"points": [{"validation_fuzzy": config["settings"]["model"]["hidden"]}]}
        )
        run.write("result", {})
        searcher.on_trial_complete("trial")
    assert len({trial.run for trial in record.trials}) == len(record.trials) == 3 * 4
    assert record.best.settings["model.hidden"] == 4
    assert record.resumed(template.workspace) == record


def test_a_resumed_search_judges_by_the_earlier_trials(sample_dataset, tmp_path):
    earlier = SearchTrial(run="a", settings={"train.clip": 2}, state="finished", scores=[50] * 8)
    template = small_task(tmp_path, sample_dataset)
    asha = start(template, "train.clip=1:5", trials=[earlier])[1].scheduler()

    def decide(score):
        trial = SimpleNamespace(trial_id=str(score))
        asha.on_trial_add(None, trial)
        return asha.on_trial_result(None, trial, {"epoch": 1, SCORE: score})

    assert [decide(40), decide(60)] == [TrialScheduler.STOP, TrialScheduler.CONTINUE]
