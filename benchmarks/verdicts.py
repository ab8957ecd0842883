"""How often each candidate test is wrong at three seeds, and how often it finds a real gain.

python -m benchmarks.verdicts [--studies 20000]
python -m benchmarks.verdicts --workspace DIR --study NAME --alike ROW ...

A study is a base and some rows, corrected by Holm's method. The first form simulates the seeds'
scores. The second deals out real runs: those of the rows `--alike`, which must be one procedure.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pipeline.evaluation.intervals import ALPHA, Interval, paired_interval

SEEDS = 3
CHOSEN = "Chosen"
_STABLE, _UNSTABLE = 0.6, 4.4  # the standard deviation of real seeds' scores, in points
_PRIOR_FREEDOM = 3


@dataclass(frozen=True)
class Studies:
    scores: np.ndarray  # by study, row and seed; the first row is the base
    of_questions: np.ndarray | float  # as in `Interval`, by study and other row
    of_both: np.ndarray | float = 0.0
    questions: int = 1000

    def margins(self) -> dict[str, Callable[[float], np.ndarray]]:
        """Each candidate's, for an alpha."""
        gains, own = self.scores[:, 1:] - self.scores[:, :1], self.scores.var(axis=2, ddof=1)
        ours, theirs, freedom = own[:, 1:], own[:, :1], SEEDS - 1
        apart = Interval(
            gains.mean(axis=2),
            SEEDS,
            self.questions,
            (ours + theirs) / SEEDS,
            self.of_questions,
            self.of_both,
            balance=(ours + theirs) ** 2 / (ours**2 + theirs**2 + 1e-30) + 1e-9,
        )
        paired = replace(apart, of_seeds=gains.var(axis=2, ddof=1) / SEEDS)
        # As in limma (Smyth 2004), with the table's median as the prior.
        prior, both = np.median(paired.of_seeds, axis=1, keepdims=True), freedom + _PRIOR_FREEDOM
        shrunk = (_PRIOR_FREEDOM * prior + freedom * paired.of_seeds) / both
        return {
            "Paired": lambda alpha: paired.margin_with(freedom, alpha),
            "Moderated": lambda alpha: replace(paired, of_seeds=shrunk).margin_with(both, alpha),
            "Welch": lambda alpha: apart.margin_with(apart.balance * freedom, alpha),
            "Student": lambda alpha: apart.margin_with(2 * freedom, alpha),
            CHOSEN: apart.margin,
        }

    def differ(self, candidate: str) -> np.ndarray:
        """By study and row, whether it is called better or worse than the base."""
        means, margin = self.scores.mean(axis=2), self.margins()[candidate]
        distances = abs(means[:, 1:] - means[:, :1])
        found, rows = np.zeros(distances.shape, bool), distances.shape[1]
        for step in range(rows):
            if not (going_on := found.sum(axis=1, keepdims=True) >= step).any():
                break
            found |= going_on & (distances > margin(ALPHA / (rows - step)))
        return found


@dataclass(frozen=True)
class Case:
    name: str
    is_required: bool = False  # the chosen test must be wrong in 6% at most, or find 65%
    gain: float = 0.0  # of the first row
    rows: int = 6
    unstable: int = 0  # how many rows have the `spread`
    spread: float = _UNSTABLE
    base_spread: float = _STABLE
    shared: float = 0.0  # the standard deviation of what a seed adds to every row
    question_error: float = 0.3  # of each row's score

    def rate(self, studies: Studies, candidate: str) -> float:
        """The percentage of studies that find the gain or, if there is none, any difference."""
        found = studies.differ(candidate)
        return 100 * float((found[:, 0] if self.gain else found.any(axis=1)).mean())


CASES = (
    Case("Any false verdict: equal rows", True),
    Case("… with no error from questions", True, question_error=0),
    Case("… with one unstable row", True, unstable=1),
    Case("… with an unstable base", True, base_spread=_UNSTABLE),
    Case("… with an unstable row and no others", True, rows=1, unstable=1),
    Case("… with an unstable row and one other", True, rows=2, unstable=1),
    Case("… with one unstable row, no error from questions", unstable=1, question_error=0),
    Case("… with two unstable rows", unstable=2),
    Case("… with six unstable rows", unstable=6),
    Case("Finds a gain of 3 points", True, gain=3),
    Case("… where seeds share an effect of SD 1.5", gain=3, shared=1.5),
    Case("Finds 9.3 points in a row of SD 1.7", True, gain=9.3, unstable=1, spread=1.7),
)


def simulate(case: Case, count: int) -> Studies:
    normal, rows = np.random.default_rng(0).normal, case.rows + 1
    spreads = [case.base_spread] + [case.spread] * case.unstable
    spreads += [_STABLE] * (rows - len(spreads))
    scores = normal(size=(count, rows, SEEDS)) * np.array(spreads)[:, None]
    scores += case.question_error * normal(size=(count, rows, 1))
    scores += case.shared * normal(size=(count, 1, SEEDS))
    scores[:, 1] += case.gain
    return Studies(scores, 2 * case.question_error**2)


def deal(runs: np.ndarray, case: Case, count: int) -> Studies:
    """Studies whose rows are drawn from `runs`, which holds each run's value for each question."""
    random, scores, parts = np.random.default_rng(0), [], []
    for _ in range(count):
        drawn = runs[random.permutation(len(runs))[: (case.rows + 1) * SEEDS]]
        base, *rows = dealt = drawn.reshape(case.rows + 1, SEEDS, -1)
        scores.append(dealt.mean(axis=2) + case.gain * np.eye(len(dealt))[1, :, None])
        intervals = [paired_interval(row, base) for row in rows]
        parts.append([(each.of_questions, each.of_both) for each in intervals])
    return Studies(np.array(scores), *np.moveaxis(parts, 2, 0), questions=runs.shape[1])


def real_runs(folder: str, study: str, names: list[str]) -> np.ndarray:
    from pipeline.evaluation.tests import Test, final_split, run_metric
    from pipeline.experiment.runs import RunFolder
    from pipeline.experiment.studies import choose_study
    from pipeline.storage import Location

    dataset, record = choose_study(Location(folder), None, study)
    test = Test.of_split(dataset, final_split(dataset))
    ids = {id for row in record.rows if row.name in names for id in row.runs.values()}
    runs = [run for id in sorted(ids) if (run := RunFolder.at(Location(folder), id)).done]
    answers = ([line["answers"] for line in test.predictions(run)] for run in runs)
    return np.array([test.values(run_metric(runs[0]), own) for own in answers])


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.verdicts", description=__doc__.partition("\n")[0]
    )
    parser.add_argument("--studies", type=int, help="default: 20000, or 2000 of real runs")
    parser.add_argument("--workspace")
    parser.add_argument("--study")
    parser.add_argument("--alike", nargs="+", default=[], metavar="ROW")
    given = parser.parse_args()
    if given.workspace:
        runs = real_runs(given.workspace, given.study, given.alike)
        if (rows := min(6, len(runs) // SEEDS - 1)) < 1:
            parser.error(f"The rows have {len(runs)} finished runs. It takes {2 * SEEDS}.")
        print(f"{len(runs)} runs, of SD {runs.mean(axis=1).std(ddof=1):.2f}, in {rows} + 1 rows.")
        cases = Case("Any false verdict", rows=rows), Case("Finds 3 points", gain=3, rows=rows)
        made = ((case, deal(runs, case, given.studies or 2000)) for case in cases)
    else:
        made = ((case, simulate(case, given.studies or 20000)) for case in CASES)
    for number, (case, studies) in enumerate(made):
        if not number:
            print(f"{'Percent of studies':50}", *(f"{name:>9}" for name in studies.margins()))
        print(
            f"{case.name:50}", *(f"{case.rate(studies, name):9.1f}" for name in studies.margins())
        )


if __name__ == "__main__":
    main()
