"""What the tables show, in sentences. Every verdict here is one of theirs."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pipeline.evaluation.intervals import signed
from pipeline.evaluation.tests import Test
from pipeline.evaluation.verdicts import BETTER, OPEN, SAME, WORSE, Verdict
from pipeline.experiment.dose import describe_rise, is_too_small
from pipeline.experiment.studies import StudyGrid, StudyRow
from pipeline.report.comparisons import Ranking, control_of, rank, role_of, verdict_on
from pipeline.report.differences import verdict_cells
from pipeline.report.document import Datum, Finding, Section, counted
from pipeline.report.results import Results
from pipeline.report.series import epsilon_series

_ROLES = {
    "base": "the base",
    "control": "a second pass with ε = 0",
    "noise": "random noise of the same size",
}
_MOST_NAMED = 4


def leader(results: Results, grid: StudyGrid, rows: Sequence[StudyRow]) -> StudyRow | None:
    """The best on validation, other than the reference."""
    ranking = rank(results, [row for row in rows if row is not results.reference_of(grid)])
    return ranking.best if ranking else None


def headline(results: Results, grid: StudyGrid, ranking: Ranking, tests: Sequence[Test]) -> str:
    """Which row won on validation and by how much on a test, and which others differ there."""
    reference, best = results.reference_of(grid), ranking.best
    name = results.reference_name(grid)
    text = f"Best on validation: {best.label}{' (the base)' * (best.name == grid.base)}"
    if ranking.seeds:
        text += f", on the {counted(len(ranking.seeds), 'seed')} that all rows share"
    if rivals := [row.label for row in ranking.undecided]:
        whom = " or ".join(rivals) if len(rivals) < 3 else f"{len(rivals)} other rows"
        text += f", but not significantly ahead of {whom}"
    for test in tests:
        verdicts = [(row, verdict_on(results, grid, row, reference, test)) for row in grid.rows]
        own = next((verdict for row, verdict in verdicts if row is best), None)
        if (score := results.mean(best, test).value) is not None:
            text += f". It scores {score:.2f} {results.metric.label} on {test.label}"
        if own:
            text += ", {} against {name} ({})".format(*verdict_cells(own), name=name)
        for conclusion in BETTER, WORSE:
            rows = [r for r, v in verdicts if r is not best and v and v.conclusion == conclusion]
            if rows:
                lead = "also " * bool(own and own.conclusion == conclusion) + conclusion
                text += f". {lead.capitalize()} than {name}: {_few([row.label for row in rows])}"
    return f"{text}."


def cards(results: Results, grid: StudyGrid, row: StudyRow, section: Section) -> Iterator[Finding]:
    """The row's lines in the section's tables of differences."""
    for table in (table for table in section.tables if table.comparisons):
        for each, line, datum in zip(table.comparisons, table.rows, table.data, strict=True):
            if each.row is row and each.runs:
                role = role_of(grid, each.reference)
                question = f"{row.label} against {_ROLES.get(role, each.reference.label)}"
                against = {"against": role or each.reference.name, "table": table.name}
                yield Finding(question, line[1], line[2], datum | against)


def robustness(results: Results, grid: StudyGrid, rows: Sequence[StudyRow]) -> Iterator[str]:
    """What costs the reference most, what the leading row bought, and how the others fare."""
    reference, name = results.reference_of(grid), results.reference_name(grid)
    scores = {t: x for t in results.stress if (x := results.mean(reference, t).value) is not None}
    if len(scores) > 1:
        clean, *changed = scores
        costs = (
            f"{t.label} ({signed(scores[t] - scores[clean])})" for t in _worst(changed, scores)
        )
        yield f"The largest losses of {name}, in {results.metric.label}: {'; '.join(costs)}."
    if best := leader(results, grid, rows):
        yield from _bought(results, grid, best)
    others = [row for row in rows if row is not best]
    verdicts = (
        verdict_on(results, grid, r, reference, t) for r in others for t in _changed(results)
    )
    if counts := Counter(verdict.conclusion for verdict in verdicts if verdict):
        yield (
            f"Of the other rows' {counted(counts.total(), 'comparison')} with {name}, "
            f"{counts[BETTER]} came out better and {counts[WORSE]} worse. Each kind of input is "
            "judged on its own, so expect a few such verdicts by chance."
        )


def _worst(tests: Sequence[Test], scores: dict[Test, float]) -> list[Test]:
    """Of the attacks on the model's variables, and of the changes to the text."""
    kinds = (
        [t for t in tests if (t.details["epsilon"] is None) is on_text] for on_text in (False, True)
    )
    return [min(own, key=scores.__getitem__) for own in kinds if own]


def _changed(results: Results) -> list[Test]:
    return [test for test in results.stress if test.details["condition"] != "clean"]


def _yardstick(results: Results, grid: StudyGrid, row: StudyRow) -> tuple[StudyRow, str]:
    """A method's control, which leaves the perturbation's own effect, or else the reference."""
    control = control_of(results, grid, row)
    if control and results.finished(control) and not results.reference:
        return control, "the control"
    return results.reference_of(grid), results.reference_name(grid)


def _under_stress(results: Results, grid: StudyGrid, row: StudyRow) -> dict[Test, Verdict]:
    other = _yardstick(results, grid, row)[0]
    return {t: v for t in _changed(results) if (v := verdict_on(results, grid, row, other, t))}


def _bought(results: Results, grid: StudyGrid, row: StudyRow) -> Iterator[str]:
    if not (verdicts := _under_stress(results, grid, row)):
        return
    text = f"Under changed input, {row.label} against {_yardstick(results, grid, row)[1]}"
    # Changes to the text first, then the largest effects.
    order = sorted(
        verdicts,
        key=lambda t: (t.details["epsilon"] is not None, -abs(verdicts[t].interval.difference)),
    )
    parts = []
    for conclusion in BETTER, WORSE, SAME, OPEN:
        tests = [test for test in order if verdicts[test].conclusion == conclusion]
        if tests and conclusion in (BETTER, WORSE):
            named = [f"{test.label} ({verdict_cells(verdicts[test])[0]})" for test in tests]
            parts.append(f"{conclusion} under {_few(named)}")
        elif tests:
            parts.append(f"{conclusion} under {len(tests)} of the {len(verdicts)} conditions")
    yield f"{text}: {'. '.join([parts[0], *(p[0].upper() + p[1:] for p in parts[1:])])}."


def dose(results: Results, grid: StudyGrid) -> Iterator[tuple[list[str], Datum]]:
    """For each series over ε: the best, where harm begins, and what robustness it bought."""
    for label, rows in epsilon_series(grid).items():
        rows = {epsilon: row for epsilon, row in rows.items() if results.finished(row)}
        if len(rows) < 2 or not (ranking := rank(results, list(rows.values()))):
            continue
        best, (other, name) = ranking.best, _yardstick(results, grid, ranking.best)
        chosen = next(epsilon for epsilon, row in rows.items() if row is best)
        verdicts = {
            e: verdict_on(results, grid, row, other, results.test) for e, row in rows.items()
        }
        text = f"For {label}, the best ε on validation is {chosen:g}"
        if rises := results.rises(best):
            text += f", which raises the loss by {describe_rise(rises)}"
            text += ", too little to matter" * is_too_small(best.settings, rises)
        if rivals := [f"{e:g}" for e, row in rows.items() if row in ranking.undecided]:
            text += f". Its lead there over {', '.join(rivals)} is not significant"
        if own := verdicts[chosen]:
            gain = "{} against {name} ({})".format(*verdict_cells(own), name=name)
            text += f". On {results.test.label} it scores {gain}"
        beyond = {e: verdict for e, verdict in verdicts.items() if verdict and e >= chosen}
        harm = next((e for e, verdict in beyond.items() if verdict.conclusion == WORSE), None)
        if harm:
            text += f". Harm begins at ε = {harm:g}: {verdict_cells(beyond[harm])[0]}"
        elif chosen == max(rows):
            text += ". That is the largest tried, so try larger ones with --epsilon"
        elif last := beyond.get(max(rows)):
            text += f". No larger ε is significantly worse than {name}"
            text += f"; {max(rows):g} scores {verdict_cells(last)[0]}"
        # A dose that does nothing is the control again, and can only have won by luck.
        active = [r for r in rows.values() if not is_too_small(r.settings, results.rises(r))]
        if best not in active and (among_active := rank(results, active)):
            best = among_active.best
            chosen = next(epsilon for epsilon, row in rows.items() if row is best)
            text += f". Of those large enough to matter, {chosen:g} is best on validation"
        stressed = _under_stress(results, grid, best)
        datum = {"grid": grid.name, "target": label, "best_epsilon": chosen, "harm_from": harm}
        datum["better_under"] = [t.name for t, v in stressed.items() if v.conclusion == BETTER]
        yield [f"{text}.", *_bought(results, grid, best)], datum


def _few(labels: Sequence[str]) -> str:
    more = len(labels) - _MOST_NAMED
    return "; ".join(labels[:_MOST_NAMED]) + f"; and {more} more" * (more > 0)
