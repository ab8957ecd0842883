"""What a researcher's method can see and record, and the loss rise of every method."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

from a3net import Adversary, InputError
from a3net.objectives.config import AdversarialConfig
from a3net.objectives.objective import Objective
from a3net.plugins import Attack, register_method
from pipeline.experiment.dose import advice, is_too_small, mean_rise
from pipeline.experiment.identity import run_id
from pipeline.experiment.presets import load_grids, load_recipe
from pipeline.experiment.spaces import parse_search
from pipeline.experiment.studies import plan_study
from pipeline.training import method_log
from tests.a3net.test_plugins import ROOT, loaded
from tests.encoders import write_bert
from tests.tasks import Stop, fit, outcome, small_task, stop_at
from tests.tiny import ALPHABET, VARIANTS, batch_of, random_pair, tiny_model

RAMP, NEAR = ROOT / "examples/scheduled_method.py", ROOT / "examples/answer_method.py"
PAIRS = [random_pair(seed, words=5 + seed) for seed in range(4)]


def method(kind, epsilon=0.02):
    return "adversarial=off", f"adversarial.kind={kind}", f"adversarial.epsilon.w_p={epsilon}"


def measured(model, **settings):
    objective = Objective(model, AdversarialConfig(**settings))
    objective.backward([batch_of(model, PAIRS)], len(PAIRS), is_measured=True)
    return [float(x) for x in objective.passes[0].measured]


def test_the_rise_is_that_of_the_papers_equation_under_the_same_dropout():
    model = tiny_model(dropout=0.3).train()
    batch, seen = batch_of(model, PAIRS), []
    with model.w_p.register_forward_hook(lambda module, args, x: seen.append(x)):
        clean = model.loss(batch).mean()
    (x,), (g,) = seen, torch.autograd.grad(clean, seen)
    sizes = batch.passage.symbol_rows.offsets.diff().tolist()
    pieces = zip(x.detach().split(sizes), g.split(sizes), strict=True)
    r = torch.cat([0.05 * x.norm() * g / g.norm() for x, g in pieces])
    with model.w_p.register_forward_hook(lambda module, args, x: x + r):
        rise = model.loss(batch).mean() - clean

    assert measured(model, epsilon={"w_p": 0.05}) == pytest.approx(
        [clean.item(), rise.item()], rel=1e-3
    )
    assert measured(model, epsilon={"w_p": 0})[1] == 0


@pytest.mark.parametrize("kind", ["gradient", "pgd", "freelb", "vat", "awp"])
@pytest.mark.parametrize("masks", ["fresh", "shared"])
def test_measuring_changes_no_weight_or_gradient(kind, masks):
    model = tiny_model(dropout=0.3).train()
    twin, settings = copy.deepcopy(model), {"kind": kind, "masks": masks, "epsilon": {"u_p": 0.05}}
    Objective(twin, AdversarialConfig(**settings)).backward([batch_of(twin, PAIRS)], len(PAIRS))
    clean, rise = measured(model, **settings)
    assert clean == pytest.approx(model.loss(batch_of(model, PAIRS)).mean().item())
    assert rise > 0 or (kind == "vat" and rise)  # which knows no labels
    for one, other in zip(model.parameters(), twin.parameters(), strict=True):
        assert torch.equal(one, other)
        assert one.grad is other.grad or torch.equal(one.grad, other.grad)


def test_a_run_records_a_rise_that_grows_with_epsilon(sample_dataset, tmp_path, monkeypatch):
    def run(folder, *settings):
        return fit(small_task(tmp_path / folder, sample_dataset, "train.epochs=1", *settings))

    plain, small, large = run("a", "adversarial=off"), run("a"), run("a", *method("gradient", 0.5))
    rises = [mean_rise(each.progress.curve) for each in (plain, small, large)]
    assert rises[0] is None
    assert 0 < rises[1] < rises[2] / 10
    configs = [each.task.config for each in (plain, small, large)]
    curves = [each.progress.curve for each in (plain, small, large)]
    assert list(map(is_too_small, configs, curves)) == [False, True, False]
    # The same rise, as a share of a loss that has fallen far and of one that has not.
    assert is_too_small(configs[1], [{"loss_rise": 0.04, "loss": 0.3}])
    assert not is_too_small(configs[1], [{"loss_rise": 0.01, "loss": 5}])
    assert "tune --grid dose --target w_p,v_hat_p" in advice(small.task.config)

    monkeypatch.setattr(method_log.MethodLog, "is_measured", lambda self, step: False)
    assert outcome(run("b").task.run)[:2] == outcome(small.task.run)[:2]


def transformer(folder):
    from a3net.config import parse_model_config
    from a3net.models import build_model
    from a3net.models.transformer_inputs import TransformerInputs, fetch_description

    encoder = str(write_bert(folder, ALPHABET))
    config = parse_model_config({"kind": "transformer", "pretrained": encoder})
    return build_model(TransformerInputs(config, fetch_description(encoder)))


@pytest.mark.parametrize("variant", [*VARIANTS, "transformer"])
def test_every_target_knows_the_answers_rows(variant, tmp_path):
    model = transformer(tmp_path) if variant == "transformer" else tiny_model(**VARIANTS[variant])
    found = {}

    class Look(Attack):
        def perturb(self, passes):
            assert passes.batch is batch
            for v in passes.variables:
                found[v.name], v.r = (v.rows.offsets.diff(), v.rows.pad(v.in_answer, False)), 0

    batch = batch_of(model, PAIRS)
    with loaded():
        register_method("look", Look)
        config = AdversarialConfig(kind="look", epsilon=dict.fromkeys(model.config.targets, 0.1))
        Objective(model, config).backward([batch], len(PAIRS))
    assert set(found) == set(model.config.targets)
    for lengths, marks in found.values():
        for pair, length, own in zip(PAIRS, lengths, marks, strict=True):
            (start, end), text = pair.answers[0], pair.passage
            # A transformer's rows are [CLS] question [SEP] passage [SEP].
            before = len(pair.question.string) + 2 if variant == "transformer" else 0
            is_by_word = length == len(text.starts)
            wanted = np.flatnonzero(text.starts == start) if is_by_word else np.arange(start, end)
            assert own.nonzero()[:, 0].tolist() == (wanted + before).tolist()


def test_a_schedule_is_logged_and_resumes_exactly(sample_dataset, tmp_path):
    with loaded(RAMP):
        settings = *method("ramp"), "adversarial.options.power=2", "train.batch_size=16"
        whole, broken = (
            small_task(tmp_path / name, sample_dataset, *settings, checkpoint_seconds=0)
            for name in "ab"
        )
        trainer = fit(whole)
        with pytest.raises(Stop):
            fit(broken, on_progress=stop_at(trainer.sampler.steps_per_epoch + 11))
        assert outcome(fit(broken).task.run) == outcome(whole.run)
    examples, steps = trainer.sampler.per_epoch, trainer.sampler.steps_per_epoch
    for epoch, point in enumerate(trainer.progress.curve):
        step_of_each_example = epoch * steps + np.arange(examples) // 16
        assert point["share"] == pytest.approx(
            np.mean((step_of_each_example / (2 * steps - 1)) ** 2)
        )


def test_the_neighbourhoods_example_leaves_other_rows_alone():
    model, seen = tiny_model(), []
    batch = batch_of(model, PAIRS)
    with loaded(NEAR), model.u_p.register_forward_pre_hook(lambda m, args: seen.append(args[0])):
        config = AdversarialConfig(kind="near_answer", epsilon={"w_p": 0.1}, options={"reach": 1})
        Objective(model, config).backward([batch], len(PAIRS))
    changed = batch.passage.rows.pad((seen[0] != seen[1]).any(1), False)
    for words, (answer, _), pair in zip(changed, batch.answers[:, 0].tolist(), PAIRS, strict=True):
        near = {answer - 1, answer, answer + 1} & set(range(len(pair.passage.starts)))
        assert set(words.nonzero()[:, 0].tolist()) == near


def test_options_are_checked_hashed_and_searched():
    def config(*options, kind="ramp"):
        given = (f"adversarial.options.{option}" for option in options)
        return load_recipe("sample", [*method(kind), *given]).resolve()

    with loaded(RAMP, NEAR):
        ids = [run_id(config(*own), 0, "data") for own in ([], ["power=1"], ["power=2"])]
        assert ids[0] == ids[1] != ids[2]
        for option, cause in ("powr=1", "'power'"), ("power=high", "number"), ("power=.nan", "fin"):
            with pytest.raises(InputError, match=cause):
                config(option)
        with pytest.raises(InputError, match="'pgd' has no option"):
            config("power=1", kind="pgd")
        recipe = load_recipe("sample", method("near_answer"))
        (reach,) = parse_search(["adversarial.options.reach=1:9"], recipe).values()
        assert reach.whole


class Forgetful(Attack):
    def perturb(self, passes):
        for v in passes.variables:
            v.rescaled(v.gradient, v.radius)


class Late(Attack):
    options = {"start": 0.7}  # noqa: RUF012

    def perturb(self, passes):
        for v in passes.variables if passes.progress > self.options["start"] else ():
            v.r = v.rescaled(v.gradient, v.radius)


def test_a_method_that_never_perturbs_is_refused_but_may_start_late(sample_dataset, tmp_path):
    with loaded():
        register_method("forgetful", Forgetful)
        register_method("late", Late)
        for settings in method("forgetful"), (*method("late"), "adversarial.options.start=2"):
            task = small_task(tmp_path, sample_dataset, *settings)
            with pytest.raises(InputError, match="never set"):
                fit(task)
            assert not task.run.done
        assert fit(small_task(tmp_path, sample_dataset, *method("late"))).task.run.done

        model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
        with pytest.raises(InputError, match="never set"):
            Adversary(model, {"0": 1}, kind="forgetful").backward(lambda: model(torch.ones(3, 2)))


def test_an_adversary_gives_a_method_the_step_options_and_answer():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
    marks, seen = torch.tensor([[1, 0, 0], [0, 1, 1]]), []

    def loss():
        return model(torch.ones(2, 3, 2)).sum()

    class Look(Attack):
        def perturb(self, passes):
            seen.append((passes.step, passes.batch, passes.variables[0].in_answer.tolist()))

    with loaded(RAMP):
        ramp = Adversary(model, {"0": 0.1}, kind="ramp", options={"power": 2}, total_steps=3)
        shares = [(ramp.backward(loss), ramp.logged["share"])[1] for _ in range(3)]
        assert shares == [0, 0.25, 1]
        with pytest.raises(InputError, match="total_steps"):
            Adversary(model, {"0": 0.1}, kind="ramp").backward(loss)
        register_method("look", Look)
        Adversary(model, {"0": 1}, kind="look").backward(loss, step=7, batch="b", in_answer=marks)
    assert seen == [(7, "b", marks.bool().tolist())]


def test_the_dose_grid_has_the_recipes_method_and_any_target():
    def rows(*settings, preset="sample", target=None):
        recipe = load_recipe(preset, settings)
        (grid,) = plan_study(recipe, load_grids("dose", target, None, recipe), 1).grids
        return {row.name: row.settings.adversarial for row in grid.rows}

    usual = rows()
    assert usual["base"] == AdversarialConfig()
    assert usual["control"].epsilon == {"w_p": 0}
    assert {"w_p@0.0002", "w_p@0.02", "w_p@0.3"} < set(usual)
    pgd = rows("adversarial.kind=pgd", "adversarial.steps=2", target="u_p")
    assert pgd["u_p@1"] == AdversarialConfig(kind="pgd", steps=2, epsilon={"u_p": 1})
    assert pgd["control"] == AdversarialConfig(kind="pgd", steps=2, epsilon={"u_p": 0})
    for wrong in "adversarial.kind=rdrop", "adversarial.epsilon.w_p=1":
        with pytest.raises(InputError):
            rows(wrong)
