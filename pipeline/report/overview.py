"""What was run on which data, Table 3, and what a reader should know before any score."""

from collections import Counter
from collections.abc import Iterator, Sequence

from a3net import __version__
from a3net.scoring import Lexicon
from pipeline.experiment.settings import Settings
from pipeline.experiment.studies import Study
from pipeline.report import paper
from pipeline.report.comparisons import against_base, is_control
from pipeline.report.document import Cell, Datum, Finding, Table, counted
from pipeline.report.results import Results
from pipeline.tracking import Record
from pipeline.tracking.parents import planned_runs

METHOD = [
    "Each run keeps the epoch with its best Fuzzy F1 on validation. Strict asks for the gold "
    "answer's own text; Fuzzy also accepts synonyms and variants, by the lexicon.",
    "A difference pairs runs by seed and answers by question. Its 95% interval allows for both "
    "other seeds and other questions, while the standard errors in the tables allow for seeds "
    "alone. Rows share their base's runs, so a lucky or unlucky base moves them all together.",
    "Verdicts are corrected for all the comparisons in their table by Holm's method, so an "
    "interval may exclude zero and still not earn better or worse. Within 1 point means that a "
    "larger difference is ruled out. Too few seeds means that neither is shown; it comes with the "
    "number of seeds that would find a difference of 1 point, or of the size seen if that is "
    "larger, four times in five. Too few questions means that no number of seeds would.",
    "The ε = 0 control makes the second pass of adversarial training with no perturbation. Only a "
    "gain over the control is due to the perturbation.",
]

_COUNTS = {
    "questions": "Questions",
    "question_words": "Words",
    "positives": "Annotated passages",
    "positive_words": "Words",
}
_QUESTIONS = {
    "base": "Against no adversarial training",
    "control": "Against a second pass with ε = 0",
    "noise": "Against random noise of the same size",
}


def listed(settings: Settings) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def _finished(results: Results) -> list[Record]:
    planned = planned_runs(results.study)
    return [record for id, record in results.records.items() if id in planned and record.done]


def facts(results: Results, studies: Sequence[Study]) -> dict[str, str]:
    dataset, study = results.dataset, results.study
    counts = dataset.manifest["splits"][results.split_name]["counts"]
    lexicon = dataset.lexicon()
    origin = "built-in" if lexicon == Lexicon.builtin() else "supplied with the data"
    origin = "WebQA's own" if lexicon.official else f"{origin}, not WebQA's"
    found = {
        "Data": f"{results.source}, id {dataset.id}",
        "Scored on": f"the {results.split_name} split: {counted(counts['questions'], 'question')}, "
        + counted(counts["passages"], "pair"),
        "Lexicon": f"{origin}, fingerprint {lexicon.fingerprint}",
    }
    if study:
        records = _finished(results)
        minutes = sum(record.metrics["seconds"] for record in records) / 60
        found |= {
            "Study": study.id,
            "Preset": study.preset,
            "Overrides": listed(study.overrides) or "none",
            "Runs": f"{len(records)} finished, in {minutes:,.0f} minutes of training in all",
            "Hardware": "; ".join(sorted({record.tags["hardware"] for record in records})),
            "Kernels": ", ".join(
                sorted({r.tags["kernels"] for r in records if "kernels" in r.tags})
            ),
            "Code": ", ".join(sorted({record.tags["code"] for record in records})),
        }
    found["Other studies"] = "; ".join(
        f"--study {s.id} ({s.data_name}, {s.preset}{', ' * bool(s.overrides)}{listed(s.overrides)})"
        for s in studies
        if not (study and s.id == study.id)
    )
    found["Written by"] = f"a3net-pipeline {__version__}"
    return {name: fact for name, fact in found.items() if fact}


def reasons_not_comparable(results: Results) -> Iterator[str]:
    if not paper.has_the_size_of_webqa(results.dataset):
        yield "the data is not full WebQA"
    if not results.dataset.manifest["official_lexicon"]:
        yield "Fuzzy matching lacks WebQA's lexicon"
    base = results.main_rows("base").get("base")
    if base and (changed := paper.changed_settings(base.settings.model_dump(mode="json"))):
        yield f"the settings are not the paper's ({listed(changed)})"


def cautions(results: Results) -> Iterator[str]:
    """Call this last: it tells of the predictions that the tables could not use."""
    if results.dataset.synthetic:
        yield "The data is synthetic. Its scores show that the pipeline runs, and nothing else."
    if reasons := list(reasons_not_comparable(results)):
        yield f"These scores are not comparable with the paper's: {'; '.join(reasons)}."
    if results.split_name != "test":
        yield (
            "The data has no test split. Scores are on validation, which also chose each run's "
            "best epoch, so they are optimistic."
        )
    records, asked = _finished(results), planned_runs(results.study, requested_only=True)
    if missing := asked - {record.id for record in records}:
        yield f"Runs missing: {len(missing)} of {len(asked)}. Start the tune command again."
    if len(versions := Counter(record.tags["code"] for record in records)) > 1:
        shares = ", ".join(f"{code} ({counted(n, 'run')})" for code, n in versions.most_common())
        yield f"The runs come from several versions of the code: {shares}. --rerun trains afresh."
    on_this_data = (r for r in results.records.values() if r.tags["data.id"] == results.dataset.id)
    fallbacks = Counter(record.tags.get("kernel_fallback") for record in on_this_data)
    for cause in sorted(filter(None, fallbacks)):
        yield (
            f"{counted(fallbacks[cause], 'run')} on this data fell back to slower kernels, which "
            f"inflates training times: {cause.rstrip('.')}."
        )
    for cause in sorted(set(results.unusable.values())):
        runs = [id for id, own in results.unusable.items() if own == cause]
        named = ", ".join(runs[:5]) + (", …" if len(runs) > 5 else "")
        yield (
            f"The predictions of {counted(len(runs), 'run')} {cause} ({named}). Differences "
            "leave those seeds out."
        )


def findings(results: Results) -> list[Finding]:
    """What adversarial training does. The verdicts are those of Table 4."""
    adversarial = results.main_rows("adversarial").get("adversarial")
    if not (results.study and adversarial and results.finished(adversarial.runs)):
        return []
    verdicts = {
        "control" if is_control(line.reference) else line.reference.name: line.verdicts
        for line in against_base(results, results.study.grids["main"])
        if line.row is adversarial
    }
    return [
        Finding(text, name, verdicts[name]) for name, text in _QUESTIONS.items() if name in verdicts
    ]


def data_table(results: Results) -> Table:
    header = ["Split", *(name for label in _COUNTS.values() for name in (label, "Paper"))]
    notes = [
        "Annotated passages are those labelled with an answer. Words are the data's own where it "
        "came segmented, and jieba's otherwise.",
        "Paper: the count that the A3Net paper reports for full WebQA.",
    ]
    table = Table("table3", "The data", header, [], [], notes, number="Table 3")
    for split, printed in paper.DATA.items():
        if split in results.dataset.splits:
            counts = Counter(results.dataset.manifest["splits"][split]["counts"])
            cells = [Cell(split.capitalize())]
            datum: Datum = {"split": split, "passages": counts["passages"]}
            for key, theirs in zip(_COUNTS, printed, strict=True):
                cells += [Cell(f"{counts[key]:,}"), Cell(f"{theirs:,}", style="paper")]
                datum |= {key: counts[key], f"paper_{key}": theirs}
            table.rows.append(cells)
            table.data.append(datum)
    return table
