"""`study.export`: the files that repeat a study elsewhere. They hold no data and no local path."""

import os
import shlex
from collections import defaultdict
from typing import Any

import yaml

from pipeline.experiment import history
from pipeline.experiment.config import Config
from pipeline.experiment.revisions import sources_of
from pipeline.experiment.runs import RunFolder
from pipeline.experiment.settings import Settings, flatten
from pipeline.experiment.studies import StudyGrid, StudyRecord, StudyRow
from pipeline.outputs import OutputFolder, Place, is_sealed, seal
from pipeline.storage import Location

_SCRIPT = """#!/bin/sh
# Repeats the study. Further flags, such as --workspace, go to `tune`.
set -e
here=$(dirname "$0")
export PYTHONPATH="$here${{PYTHONPATH:+:$PYTHONPATH}}"
{commands}
"""
_README = """# The study {name}

```sh
pip install -r requirements.txt  # {python}and a3net-pipeline {version}
a3net-pipeline preprocess DATA
sh repeat.sh{init}
```

DATA is the data set '{data_name}', which is not included. With the same files and word lists,
`preprocess` prints the id {data_id}, and the runs get the ids in `runs.yaml`. On the same kind of
processor they get the same scores.
{notes}"""


def export_study(
    workspace: Location, study: StudyRecord, folder: Place, force: bool = False
) -> Location:
    commands = history.commands_of(workspace, study)
    packages = dict(commands[-1].packages) if commands else history.package_versions()
    python, version = packages.pop("python"), packages.pop("a3net-pipeline", "")
    plugins = history.plugins_behind(workspace, study.run_ids)
    preset = _settings(_base(study).settings)
    preset = {key: value for key, value in preset.items() if not key.startswith("adversarial.")}
    texts = {
        "preset.yaml": _yaml(preset),
        **{_grid_file(grid): _yaml(_grid(grid, preset)) for grid in study.grids.values()},
        "runs.yaml": _yaml({grid.name: _runs(grid) for grid in study.grids.values()}),
        "requirements.txt": "".join(f"{n}=={v.partition('+')[0]}\n" for n, v in packages.items()),
        "repeat.sh": _SCRIPT.format(commands="\n".join(_commands(study, plugins))),
    }
    readme = _README.format(
        name=study.name,
        data_name=study.data_name,
        data_id=study.data_id,
        python=f"with Python {python} ",
        version=version,
        init=" --init MODEL" * bool(study.init),
        notes="".join(f"\n{note}\n" for note in _notes(workspace, study, plugins, bool(commands))),
    )
    files = {name: seal(text) for name, text in texts.items()}
    files["README.md"] = seal(readme, "<!-- {} -->")
    for plugin in plugins:
        files |= plugin.sources(workspace)

    def ours(file: Location) -> bool:
        name = str(file).removeprefix(f"{Location(folder)}/")
        is_replaced = name in files or name.startswith("grid-")
        return file.read_bytes() == files.get(name) or (is_replaced and is_sealed(file))

    out = OutputFolder(folder, ours, names=files, force=force)
    out.write(files)
    return out.folder


def _base(study: StudyRecord) -> StudyRow:
    grid = next(iter(study.grids.values()))
    return next(row for row in grid.rows if row.name == grid.base)


def _settings(config: Config) -> Settings:
    """All of the model and the training, so that no preset's or baseline's values apply."""
    method = config.adversarial.model_dump(mode="json", exclude_defaults=True)
    own = flatten(config.model_dump(mode="json") | {"adversarial": method})
    return {key: _portable(value) for key, value in own.items() if value != {}}


def _portable(value: Any) -> Any:
    return os.path.basename(value) if isinstance(value, str) and os.path.isabs(value) else value


def _grid(grid: StudyGrid, preset: Settings) -> dict[str, Any]:
    rows = []
    for row in grid.rows:
        own = _settings(row.settings)
        if own["model.kind"] == preset["model.kind"]:
            own = {key: value for key, value in own.items() if preset.get(key, ...) != value}
        own |= {key: _portable(value) for key, value in row.values.items()}
        name, label = map(history.without_folders, (row.name, row.label))
        rows.append({"name": name, "label": label, "role": row.role, "set": own})
    file = {"name": grid.name, "title": grid.title, "base": history.without_folders(grid.base)}
    sweep: dict[str, Any] = {"sweep": {"targets": [], "epsilons": []}} if grid.sweep else {}
    return file | sweep | ({"axes": grid.axes} if grid.axes else {}) | {"rows": rows}


def _runs(grid: StudyGrid) -> dict[str, dict[int, str]]:
    return {history.without_folders(row.name): row.runs for row in grid.rows}


def _grid_file(grid: StudyGrid) -> str:
    return f"grid-{grid.name.replace('/', '-')}.yaml"


def _commands(study: StudyRecord, plugins: list[history.StoredPlugin]) -> list[str]:
    by_seeds = defaultdict(list)
    for grid in study.grids.values():
        seeds = {seed for row in grid.rows for seed in row.runs}
        by_seeds[min(seeds), max(seeds) - min(seeds) + 1].append(grid)
    lines = []
    for (first, count), grids in by_seeds.items():
        files = [("--preset", "preset.yaml"), *(("--grid", _grid_file(grid)) for grid in grids)]
        files += [("--plugin", plugin.file) for plugin in plugins]
        words = ["a3net-pipeline tune", "--name", shlex.quote(study.name), f"--seeds {count}"]
        words += [f"--first-seed {first}"] * bool(first)
        words += [f'{flag} "$here"/{shlex.quote(file)}' for flag, file in files]
        lines.append(" ".join([*words, '"$@"']))
    return lines


def _notes(
    workspace: Location, study: StudyRecord, plugins: list[history.StoredPlugin], is_recorded: bool
) -> list[str]:
    notes = []
    if study.init:
        notes.append("MODEL is the model that the runs started from, which is not included.")
    runs = [RunFolder.at(workspace, id) for id in study.run_ids]
    origins = {(s["name"], s["revision"]) for run in runs for s in sources_of(run).values()}
    notes += [f"The runs used revision {commit} of {name}." for name, commit in sorted(origins)]
    models = [row.settings.model for row in study.rows]
    encoders = {getattr(model, name) for model in models for name in model.ENCODERS}
    for folder in sorted(filter(os.path.isabs, encoders)):
        notes.append(f"Put the encoder's folder `{_portable(folder)}` where you run the script.")
    if plugins:
        names = ", ".join(f"`{plugin.file}`" for plugin in plugins)
        notes.append(f"The script runs the code in {names}. Read it first.")
    if not is_recorded:
        notes.append(
            "This study is from version 0.2 or before, which kept no plugins and no versions. "
            "The versions here are those at the time of the export."
        )
    return notes


def _yaml(content: dict[str, Any]) -> str:
    return yaml.safe_dump(content, allow_unicode=True, sort_keys=False)
