import json

import pytest

RELEASE_NAMES = {
    "countries": "country_and_region_names",
    "elements": "chemical_element_names",
    "measure_words": "measure_names",
    "ethnic_groups": "ethnic_group_names",
}


def plain_files(lists):
    return {
        "synonyms.tsv": "".join("\t".join(row) + "\n" for row in lists["synonyms"]),
        "places.tsv": "".join(f"{code}\t{name}\n" for code, name in lists["places"]),
        "word_lists.json": json.dumps(
            {name: lists[name] for name in RELEASE_NAMES}, ensure_ascii=False, indent=1
        ),
    }


def release_files(lists, prefix):
    def literals(words):
        return [f"{prefix}'{word}'" for word in words]

    # It would stop any reader that ran the file.
    head = "#--*-- encoding:utf-8 --*--\n# don't run me\nraise SystemExit\n"
    head += "if 1 <> 2:\n\tprint `0777`\n        pass\n"  # only Python 2 takes this
    rows = "".join(f"    [{', '.join(literals(row))}],\n" for row in lists["synonyms"])
    names = "".join(
        f"{theirs} = (\n" + "".join(f"    {word},\n" for word in literals(lists[ours])) + ")\n\n"
        for ours, theirs in RELEASE_NAMES.items()
    )
    places = "".join(
        f"{code}　　{'　'.join(name) if len(name) == 2 else name}\n"
        for code, name in lists["places"]
    )
    return {
        "synsets.py": f"{head}synsets=[\n{rows}]\n",
        "names.py": head + names,
        "state_names.py": f"{head}table = u'''\n# places\n{places}'''\nprint table.split('\\n')\n",
    }


@pytest.fixture(scope="session", params=["plain", "ur", "r"])
def write_lexicon(request, tmp_path_factory):
    """Writes lists as plain files, as the Python 2 release, or as its Python 3 port."""

    def write(lists, save=str.encode):
        form, folder = request.param, tmp_path_factory.mktemp("词表 folder")
        files = plain_files(lists) if form == "plain" else release_files(lists, prefix=form)
        for name, text in files.items():
            (folder / name).write_bytes(save(text))
        return folder

    return write


@pytest.fixture(scope="session")
def webqa_lexicon_folder(real_data, write_lexicon):
    def table(name):
        lines = (real_data / "scorer" / name).read_text("utf-8").splitlines()
        return [line.split("\t") for line in lines]

    words = json.loads((real_data / "scorer/word_lists.json").read_text("utf-8"))
    return write_lexicon({"synonyms": table("synonyms.tsv"), "places": table("places.tsv")} | words)
