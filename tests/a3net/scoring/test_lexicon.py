import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from a3net.errors import InputError
from a3net.scoring import Lexicon, verdict

PLAIN = {
    "synonyms.tsv": "月球\t月亮\n",
    "places.tsv": "330000\t浙江省\n",
    "word_lists.json": '{"measure_words":["个"],"countries":[],"elements":[],"ethnic_groups":[]}',
}
RELEASE = {
    "synsets.py": "synsets=[\n    [ur'月球', ur'月亮'],\n]\n",
    "state_names.py": "table = u'''\n330000　浙江省\n'''\n",
    "names.py": "measure_names = (\n    ur'个',\n)\ncountry_and_region_names = ()\n"
    "chemical_element_names = ()\nethnic_group_names = ()\n",
}

# Whatever could confuse a parser; a quote comes with its backslash, as in the release.
pieces = st.sampled_from([*'月亮𠮷Aur #,[]()"=\u3000\u2028', r"\'", "\\\\", '"""', "synsets=["])
entries = st.lists(pieces, min_size=1, max_size=5).map("".join).filter(str.strip)
codes = st.integers(110000, 999999).map(str)
word_lists = st.fixed_dictionaries(
    {
        "format": st.just(1),
        "synonyms": st.lists(st.lists(entries, min_size=2, max_size=4), max_size=4),
        "places": st.lists(st.tuples(codes, st.text("东南县市", min_size=1)), min_size=1),
        **dict.fromkeys(
            ["measure_words", "countries", "elements", "ethnic_groups"],
            st.lists(entries, max_size=3),
        ),
    }
)


def folder_of(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@given(
    word_lists,
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\r\n \r\n", "\t\n"]),
)
def test_any_lists_read_back_however_they_are_saved(write_lexicon, lists, encoding, line_end):
    folder = write_lexicon(lists, lambda text: text.replace("\n", line_end).encode(encoding))
    assert Lexicon.load(folder).fingerprint == Lexicon.from_json(lists).fingerprint


def test_gb18030_reads_the_same(tmp_path):
    files = PLAIN | {"synonyms.tsv": "这是我们的一个小模型，用来测试\t测试\n"}
    saved = files | {"synonyms.tsv": files["synonyms.tsv"].encode("gb18030")}
    assert Lexicon.load(folder_of(tmp_path / "a", saved)) == Lexicon.load(
        folder_of(tmp_path, files)
    )


@settings(max_examples=200)
@given(st.sampled_from([*PLAIN, *RELEASE]), st.integers(0, 120), st.integers(0, 9), st.data())
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path_factory, name, at, lost, data):
    files = PLAIN if name in PLAIN else RELEASE
    junk = data.draw(st.binary(max_size=3) | st.text("'\"\\[](),=#\n", max_size=4).map(str.encode))
    whole = files[name].encode()
    at %= len(whole)
    damaged = files | {name: whole[:at] + junk + whole[at + lost :]}
    refusal = None
    try:
        Lexicon.load(folder_of(tmp_path_factory.mktemp("damaged"), damaged))
    except InputError as error:
        refusal = str(error)
    assert refusal is None or name in refusal


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("places.tsv", "330000\t浙江省\n\n3301\t杭州市\n", "line 3: expected six digits"),
        ("synonyms.tsv", "月球,月亮\n", "has no tabs"),
        ("synonyms.tsv", "月球\t月亮\n太阳\t日头".encode()[:-1], "line 2: this is not valid UTF-8"),
        ("synonyms.tsv", "月球\t月亮\n".encode("gbk"), "not be identified.*as UTF-8"),
        ("synonyms.tsv", "a\tb\n".encode("utf-16-le"), "no byte-order mark"),
        ("word_lists.json", '{\n"measure_words": [', "line 2: not valid JSON"),
        ("word_lists.json", '{"measure_words": "个"}', 'needs "measure_words", a list'),
        ("word_lists.json", "[" * 9999, "nested too deeply"),
        ("synsets.py", "synsets=[\n[ur'月球'],\n", "line [23]: .*EOF"),
        ("synsets.py", "synsets=[\n[ur'月球, ur'月亮'],\n]", "line 2: unterminated string"),
        ("synsets.py", "synsets=[\n[open('x', 'w')]]", "line 1: the value is not a plain list"),
        ("synsets.py", "synsets=[['月球'], '月亮']", "line 1: synsets holds something besides"),
        ("names.py", "measure_names = ()", "does not define country_and_region_names"),
        ("state_names.py", "t = '''\n330000 浙江省\n杭州市\n'''", "line 3: expected six digits"),
        ("state_names.py", "t = '''\n330000 浙江省\n", "line 1: EOF in multi-line string"),
        ("state_names.py", "t = []", "has no triple-quoted string"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_file_is_refused_with_its_place_and_cause(tmp_path, name, content, message):
    files = (PLAIN if name in PLAIN else RELEASE) | {name: content}
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        Lexicon.load(folder_of(tmp_path, files))


def test_a_folder_that_is_no_lexicon_is_refused(tmp_path):
    with pytest.raises(InputError, match="is not a folder"):
        Lexicon.load(tmp_path / "absent")
    with pytest.raises(InputError, match="holds no lexicon"):
        Lexicon.load(tmp_path)
    with pytest.raises(InputError, match=r"lacks places\.tsv and word_lists\.json"):
        Lexicon.load(folder_of(tmp_path, {"synonyms.tsv": ""}))


def test_the_release_may_be_named_in_place_of_its_evaluation_folder(tmp_path):
    folder_of(tmp_path / "evaluation", RELEASE)
    assert Lexicon.load(tmp_path) == Lexicon.load(folder_of(tmp_path / "plain", PLAIN))


def test_literals_mean_what_they_mean_to_python(tmp_path):
    source = r"""synsets = [[ur'it\'s', ur'\u6708', r'\u6708', u'a\'b', "c" 'd'], ('e', 'f')]"""
    lexicon = Lexicon.load(folder_of(tmp_path, RELEASE | {"synsets.py": source}))
    assert lexicon.to_json()["synonyms"] == [[r"\u6708", "a'b", "cd", r"it\'s", "月"], ["e", "f"]]


def test_only_webqas_own_lists_are_official(tmp_path):
    assert not Lexicon.builtin().official
    assert not Lexicon.load(folder_of(tmp_path, PLAIN)).official


def test_the_fingerprint_follows_the_words_and_not_their_order():
    lists = Lexicon.builtin().to_json()
    shuffled = lists | {"synonyms": [row[::-1] for row in lists["synonyms"][::-1]]}
    assert Lexicon.from_json(shuffled).fingerprint == Lexicon.builtin().fingerprint
    for name in lists.keys() - {"format"}:
        shorter = Lexicon.from_json(lists | {name: lists[name][1:]})
        assert shorter.fingerprint != Lexicon.builtin().fingerprint


def test_a_lexicon_survives_json_and_the_trip_to_a_worker():
    lexicon = Lexicon.builtin()
    assert verdict("杭州", "浙江省杭州市", lexicon) == "place"
    assert Lexicon.from_json(json.loads(json.dumps(lexicon.to_json()))) == lexicon
    assert verdict("杭州", "浙江杭州", pickle.loads(pickle.dumps(lexicon))) == "place"


@pytest.mark.parametrize(
    ("stored", "message"), [({"format": 2}, "Upgrade"), ({"format": 1}, "dam")]
)
def test_a_newer_or_damaged_stored_lexicon_is_refused(stored, message):
    with pytest.raises(InputError, match=message):
        Lexicon.from_json(stored)
