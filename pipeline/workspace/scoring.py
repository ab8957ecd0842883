"""The methods of `Workspace` that use and judge models. Each returns what `--json` prints."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from a3net.errors import InputError
from pipeline.experiment.presets import Listed
from pipeline.storage import Location
from pipeline.workspace import calls
from pipeline.workspace.results import Columns, PathLike, load_plugins, read_options

Plugins = PathLike | Iterable[PathLike] | None


class Scoring:
    """A model is a folder, a run's id or a name on the hub."""

    location: Location
    address: str | None

    @calls.call()
    def predict(
        self,
        model: PathLike,
        file: PathLike,
        *,
        out: PathLike,
        format: Literal["jsonl", "squad"] = "jsonl",
        document: PathLike | Sequence[PathLike] = (),
        index: PathLike | None = None,
        as_answer: bool = False,
        abstain: bool = False,
        split: str | None = None,
        columns: Columns | None = None,
        encoding: str | None = None,
        force: bool = False,
        device: str = "auto",
        plugin: Plugins = None,
    ) -> dict[str, Any]:
        """Answer every question of a file, and write the answers to `out`."""
        from pipeline.evaluation.predict import predict_file

        if format not in ("jsonl", "squad"):
            raise InputError(f"The format is 'jsonl' or 'squad', not {format!r}.")
        plugins = [plugin] if isinstance(plugin, str | os.PathLike) else list(plugin or ())
        load_plugins(plugins)
        result = predict_file(
            self.location,
            model,
            file,
            out,
            squad=format == "squad",
            documents=document,
            index=index,
            as_answer=as_answer,
            abstain=abstain,
            split=split,
            options=read_options(columns, encoding),
            plugins=[Path(each).expanduser() for each in plugins],
            force=force,
            device=device,
        )
        return {key: value for key, value in result.items() if key != "is_stdout"}

    @calls.call()
    def score(
        self,
        gold: PathLike,
        predictions: PathLike,
        *,
        metric: str | None = None,
        lexicon: PathLike | None = None,
        vote: bool = False,
        combined: bool = False,
        split: str | None = None,
        columns: Columns | None = None,
        encoding: str | None = None,
    ) -> dict[str, Any]:
        """Score anyone's predictions as the official scorer of WebQA, SQuAD or CMRC does."""
        from pipeline.evaluation.score import choose_mode, score_file

        mode, options = choose_mode(vote, combined), read_options(columns, encoding)
        return score_file(
            gold,
            predictions,
            lexicon=lexicon,
            mode=mode,
            split=split,
            metric=metric,
            options=options,
        )

    @calls.call()
    def evaluate(
        self,
        model: PathLike,
        file: PathLike,
        *,
        metric: str | None = None,
        lexicon: PathLike | None = None,
        vote: bool = False,
        combined: bool = False,
        document: PathLike | Sequence[PathLike] = (),
        index: PathLike | None = None,
        as_answer: bool = False,
        abstain: bool | None = None,
        split: str | None = None,
        columns: Columns | None = None,
        encoding: str | None = None,
        device: str = "auto",
        plugin: Plugins = None,
    ) -> dict[str, Any]:
        """Score a model on a file, and analyse its errors. A study has its own `evaluate`."""
        from pipeline.evaluation.evaluate import evaluate_model
        from pipeline.evaluation.score import choose_mode

        load_plugins(plugin)
        return evaluate_model(
            self.location,
            model,
            file,
            metric=metric,
            lexicon=lexicon,
            mode=choose_mode(vote, combined),
            documents=document,
            index=index,
            as_answer=as_answer,
            abstain=abstain,
            split=split,
            options=read_options(columns, encoding),
            device=device,
        )

    @calls.call()
    def stress(
        self,
        model: PathLike,
        file: PathLike,
        *,
        epsilon: Listed | None = None,
        seed: int = 0,
        lexicon: PathLike | None = None,
        split: str | None = None,
        columns: Columns | None = None,
        encoding: str | None = None,
        device: str = "auto",
        address: str | None = None,
        plugin: Plugins = None,
    ) -> dict[str, Any]:
        """Score a model under attacks, typos and distracting sentences."""
        from pipeline.tuning.scoring_tasks import stress_model

        load_plugins(plugin)
        return stress_model(
            self.location,
            model,
            Path(file).expanduser(),
            epsilons=epsilon,
            seed=seed,
            split=split,
            lexicon=optional_path(lexicon),
            options=read_options(columns, encoding),
            device=device,
            address=address or self.address,
        )

    @calls.call()
    def compare(
        self,
        a: PathLike,
        b: PathLike,
        *,
        test: str | None = None,
        gold: PathLike | None = None,
        split: str | None = None,
        examples: int = 5,
        study: str | None = None,
        data: str | None = None,
        lexicon: PathLike | None = None,
        columns: Columns | None = None,
        encoding: str | None = None,
    ) -> dict[str, Any]:
        """Compare two runs, rows or predictions files: an interval, and what changed."""
        from pipeline.evaluation.compare import compare

        return compare(
            self.location,
            os.fspath(a),
            os.fspath(b),
            test=test,
            gold=optional_path(gold),
            split=split,
            lexicon=optional_path(lexicon),
            options=read_options(columns, encoding),
            data=data,
            study=study,
            examples=examples,
        )


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path).expanduser()
