"""What was run on which data, Table 3, and what a reader should know before any score."""

import itertools
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from a3net import __version__
from a3net.scoring import Lexicon
from pipeline.evaluation.lookup import base_of
from pipeline.experiment import dose
from pipeline.experiment.reuse import is_reused
from pipeline.experiment.spaces import spell
from pipeline.experiment.studies import StudyRecord
from pipeline.report import paper
from pipeline.report.document import Cell, Datum, Table, counted
from pipeline.report.results import Results

_COUNTS = {
    "questions": "Questions",
    "question_words": "Words",
    "positives": "Annotated passages",
    "positive_words": "Words",
}


def method(results: Results) -> list[str]:
    paragraphs = [
        f"Each run keeps its best epoch on validation, and rows are ranked there by "
        f"{results.metric.label}. {results.metric.summary}",
        "A difference is over the seeds that both rows have, and pairs answers by question. Its "
        "95% interval allows for other seeds and other questions, and is widened for the other "
        "rows that have the same reference, test and measure (Holm's method). The standard errors "
        "of scores allow for seeds alone.",
        "Better or worse: the interval excludes zero. No difference: it includes zero and lies "
        "within 1 point of it. Not significant: neither, so the rows may still differ.",
    ]
    if any(row.role == "control" for grid in results.grids for row in grid.rows):
        paragraphs.append(
            "The ε = 0 control makes the second pass of adversarial training with no "
            "perturbation. Only a gain over the control is due to the perturbation."
        )
    return paragraphs


def facts(results: Results, studies: Sequence[StudyRecord]) -> dict[str, str]:
    dataset, study, gold = results.dataset, results.study, results.test.gold
    sizes = f"{counted(len(gold.questions), 'question')}, {counted(len(gold.pairs), 'pair')}"
    found = {
        "Data": f"{dataset.name}, id {dataset.id}",
        "Scored on": f"{results.test.name}: {sizes}",
    }
    if results.metric.uses_lexicon:
        origin = "built-in" if gold.lexicon == Lexicon.builtin() else "supplied with the data"
        origin = "WebQA's own" if gold.lexicon.official else f"{origin}, not WebQA's"
        found["Lexicon"] = f"{origin}, fingerprint {gold.lexicon.fingerprint}"
    if study:
        records = results.finished_runs
        minutes = sum(record.metrics["seconds"] for record in records) / 60
        found |= {"Study": study.name, "Preset": study.preset}
        found["Overrides"] = spell(study.overrides) or "none"
        bases = {
            grid.name: paper.changed_settings(base_of(grid).settings) for grid in results.grids
        }
        for grid, settings in bases.items():
            fact = "the defaults" + f", but {spell(settings)}" * bool(settings)
            if fact not in found.values():
                found[f"Base of {grid}" if "Base" in found else "Base"] = fact
        found["Runs"] = f"{len(records)} finished, in {minutes:,.0f} minutes of training in all"
        for tag in "hardware", "kernels", "code":
            found[tag.title()] = "; ".join(sorted({r.tags[tag] for r in records if tag in r.tags}))
    found |= _commands(results)
    found["Other studies"] = "; ".join(
        f"--study {shlex.quote(s.name)} "
        f"({', '.join(filter(None, [s.data_name, s.preset, spell(s.overrides)]))})"
        for s in studies
        if not (study and s.id == study.id)
    )
    found["Written by"] = f"a3net-pipeline {__version__}"
    return {name: fact for name, fact in found.items() if fact}


def _commands(results: Results) -> dict[str, str]:
    """Each once, and every version that a package had."""
    lines = list(dict.fromkeys(command.line for command in results.commands))
    found = {f"Command {n}" if lines[1:] else "Command": line for n, line in enumerate(lines, 1)}
    versions = defaultdict[str, dict[str, None]](dict)
    for name, version in (item for each in results.commands for item in each.packages.items()):
        versions[name][version] = None
    found["Packages"] = ", ".join(f"{name} {' and '.join(own)}" for name, own in versions.items())
    return found | {"Plugins": ", ".join(plugin_sources(results))}


def plugin_sources(results: Results) -> dict[str, str]:
    """By file name. Only ever shown."""
    versions = defaultdict[str, dict[str, None]](dict)
    for command in results.commands:
        with suppress(FileNotFoundError):
            for name, source in command.sources(results.store.workspace).items():
                versions[name][source] = None
    return {
        name + f" (version {number})" * (len(own) > 1): source
        for name, own in versions.items()
        for number, source in enumerate(own, 1)
    }


def reused(results: Results) -> list[str]:
    return [record.id for record in results.finished_runs if is_reused(results.run(record))]


def reasons_not_comparable(results: Results) -> Iterator[str]:
    if not paper.has_the_size_of_webqa(results.dataset):
        yield "the data is not full WebQA"
    if not (results.test.gold.lexicon.official and results.metric.uses_lexicon):
        yield "the lexicon is not WebQA's"
    if any(paper.changed_settings(base_of(grid).settings) for grid in results.grids[:1]):
        yield "the settings are not the paper's"


def weak_perturbations(
    results: Results, grids: Sequence[str] = (), flags: Sequence[str] | None = None
) -> Iterator[str]:
    """Of these grids or of all, with the next command unless the study has an ε that matters."""
    asked = [row for grid in results.grids if grid.name in grids or not grids for row in grid.rows]
    flags = _flags(results) if flags is None else flags
    rows = [row for grid in results.grids for row in grid.rows]
    measured = [row for row in rows if results.rises(row)]
    dosed = [row for grid in results.grids if grid.name == dose.DOSE for row in grid.rows]
    for kind in dict.fromkeys(row.settings.adversarial.kind for row in measured):
        own = [row for row in measured if row.settings.adversarial.kind == kind]
        is_found = any(dose.absolute_rise(results.rises(row)) >= dose.LEAST_RISE for row in own)
        # A dose is meant to start too small.
        own = [row for row in own if row in asked and not (is_found and row in dosed)]
        if weak := [row for row in own if dose.is_too_small(row.settings, results.rises(row))]:
            labels = list(dict.fromkeys(row.label for row in weak))
            which = "; ".join(labels) if len(labels) < 4 else f"{len(labels)} rows"
            most = max(weak, key=lambda row: dose.absolute_rise(results.rises(row)))
            rise = dose.describe_rise(results.rises(most))
            advice = "" if is_found else f" {dose.advice(most.settings, flags)}"
            yield (
                f"The perturbation of {which} is too small to matter: it raises the loss by "
                f"{rise}{' at most' * (len(labels) > 1)}.{advice}"
            )


def _flags(results: Results) -> list[str]:
    """Those that keep the study's data and recipe."""
    flags, own = ["--data", results.dataset.name], [c for c in results.commands if c.study]
    for flag, value in itertools.pairwise(shlex.split(own[-1].line) if own else ()):
        if flag in ("--preset", "--init", "--set") and not value.startswith("adversarial"):
            flags += [flag, value]
    return flags


def cautions(results: Results) -> Iterator[str]:
    """Call this last: it tells of the predictions that the tables could not use."""
    if results.dataset.synthetic:
        yield "The data is synthetic. Its scores show that the pipeline runs, and nothing else."
    if results.is_webqa and (reasons := list(reasons_not_comparable(results))):
        yield f"These scores are not comparable with the paper's: {'; '.join(reasons)}."
    if results.test is results.validation:
        yield (
            "The data has no test split. Scores are on validation, which also chose each run's "
            "best epoch, so they are optimistic."
        )
    yield from (caution for file in results.files for caution in file.cautions)
    records = results.finished_runs
    asked = {id for grid in results.grids for row in grid.rows for id in row.runs.values()}
    if not asked:
        yield "There is no study of this data yet. `tune` starts one, and `runs` lists single runs."
    if missing := len(asked) - len(records):
        yield f"Runs missing: {missing} of {len(asked)}. Start the tune command again."
    if len(versions := Counter(record.tags["code"] for record in records)) > 1:
        shares = ", ".join(f"{code} ({counted(n, 'run')})" for code, n in versions.most_common())
        yield f"The runs come from several versions of the code: {shares}. --rerun trains afresh."
    if ids := reused(results):
        yield (
            f"--reuse accepted {counted(len(ids), 'run')} trained by a different version of the "
            f"code: {', '.join(ids)}."
        )
    fallbacks = Counter(record.tags.get("kernel_fallback") for record in records)
    for cause in sorted(filter(None, fallbacks)):
        yield (
            f"{counted(fallbacks[cause], 'run')} fell back to slower kernels, which inflates "
            f"training times: {cause.rstrip('.')}."
        )
    for cause in sorted(set(results.unusable.values())):
        runs = [id for id, own in results.unusable.items() if own == cause]
        named = ", ".join(runs[:5]) + (", …" if len(runs) > 5 else "")
        yield (
            f"The predictions of {counted(len(runs), 'run')} {cause} ({named}). Differences "
            "leave those seeds out."
        )


def data_table(results: Results) -> Table:
    table = Table("table3", "The data", ["Split"], number="Table 3")
    table.notes.append("Annotated passages are those labelled with an answer.")
    for label in _COUNTS.values():
        table.header += [label, "Paper"] if results.is_webqa else [label]
    if results.is_webqa:
        table.notes.append("Paper: the count that the A3Net paper reports for full WebQA.")
    for split in filter(results.dataset.splits.__contains__, paper.DATA):
        counts = Counter(results.dataset.manifest["splits"][split]["counts"])
        cells = [Cell(split.capitalize())]
        datum: Datum = {"split": split, "passages": counts["passages"]}
        for key, theirs in zip(_COUNTS, paper.DATA[split], strict=True):
            cells.append(Cell(f"{counts[key]:,}"))
            datum[key] = counts[key]
            if results.is_webqa:
                cells.append(Cell(f"{theirs:,}", style="paper"))
                datum[f"paper_{key}"] = theirs
        table.rows.append(cells)
        table.data.append(datum)
    return table
