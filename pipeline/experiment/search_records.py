"""A search's record, `searches/<id>/search.json`: what was tried, and how each trial ended."""

import time
from dataclasses import asdict
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ValidationError

from a3net.errors import InputError
from pipeline.experiment.identity import by_content
from pipeline.experiment.runs import digest
from pipeline.experiment.settings import Recipe
from pipeline.experiment.spaces import Range, Space
from pipeline.storage import Location

FORMAT = 1


class ExactId(str):
    """A record's own id, which is never taken for a name as a user's text may be."""


StudyId = Annotated[str, AfterValidator(ExactId)]


class SearchTrial(BaseModel):
    run: str
    settings: dict[str, Any]  # the searched ones
    state: Literal["started", "finished", "stopped", "failed"] = "started"
    scores: list[float] = []  # after each epoch, the best validation score so far
    error: str | None = None


class SearchRecord(BaseModel):
    format: int = FORMAT
    id: StudyId
    given_name: str | None = None
    data_id: str
    preset: str
    overrides: dict[str, Any]
    init: str | None = None  # a hash of the model that its runs start from
    metric: str = "fuzzy"
    updated: float = 0.0
    space: dict[str, Any]
    trials: list[SearchTrial] = []

    @classmethod
    def new(cls, recipe: Recipe, space: Space, data_id: str, name: str | None = None) -> Self:
        """The number of trials is no part of the id, so that a search can be extended."""
        plain = {key: asdict(v) if isinstance(v, Range) else v for key, v in space.items()}
        settings = map(_by_content, (recipe.preset, recipe.overrides, plain))
        further = [[recipe.init_hash, name]] if recipe.init or name else []
        return cls(
            id=digest([data_id, *settings, *further]),
            given_name=name,
            data_id=data_id,
            preset=recipe.name,
            overrides=recipe.overrides,
            init=recipe.init_hash,
            space=plain,
        )

    @property
    def name(self) -> str:
        return self.given_name or f"search-{self.id[:6]}"

    @property
    def run_ids(self) -> list[str]:
        return [trial.run for trial in self.trials]

    def folder(self, workspace: Location) -> Location:
        return workspace / "searches" / self.id

    def resumed(self, workspace: Location) -> "SearchRecord":
        """This search as far as earlier commands took it."""
        file = self.folder(workspace) / "search.json"
        return _read(file) if file.exists() else self

    def save(self, workspace: Location) -> None:
        self.updated = time.time()
        (self.folder(workspace) / "search.json").write_json(self.model_dump(mode="json"))

    @property
    def best(self) -> SearchTrial | None:
        finished = [trial for trial in self.trials if trial.state == "finished"]
        return max(finished, key=lambda trial: trial.scores[-1], default=None)


def all_searches(workspace: Location) -> list[SearchRecord]:
    files = (folder / "search.json" for folder in (workspace / "searches").children())
    return [_read(file) for file in files if not file.parent.is_file() and file.exists()]


def _read(file: Location) -> SearchRecord:
    try:
        return SearchRecord.model_validate(file.read_json(FORMAT))
    except ValidationError as error:
        raise InputError(f"{file} is damaged. Delete it and run `tune` again.") from error


def _by_content(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        key: [by_content(key, each) for each in v] if isinstance(v, list) else by_content(key, v)
        for key, v in settings.items()
    }
