"""Parquet, Arrow, workbooks and Hugging Face's folders."""

import gzip
import io
import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from a3net.errors import InputError
from pipeline.ingest import ReadLog, find_file, find_source, limits, read_questions

HEADER = ["id", "question", "passage", "answer"]
ROWS = [[1, "何年？", "于1945年成立，\n在纽约。", 1945], [2, "何年？", "有许多桥。", None]]
CSV = 'id,question,passage,answer\n1,何年？,"于1945年成立，\n在纽约。",1945\n2,何年？,有许多桥。,\n'
TABLE = pa.Table.from_pylist([dict(zip(HEADER, row, strict=True)) for row in ROWS])


def parquet(table, **options):
    pq.write_table(table, buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def arrow(table, new=pa.ipc.new_stream):
    with new(buffer := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return buffer.getvalue()


def workbook(*sheets, change=lambda sheet: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    change(sheet)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a", content)
    return buffer.getvalue()


SAVINGS = {
    "parquet": lambda: parquet(TABLE, row_group_size=1),
    "floats": lambda: parquet(TABLE.set_column(3, "answer", pa.array([1945.0, float("nan")]))),
    "untyped": lambda: parquet(TABLE.set_column(1, "question", TABLE[1].cast(pa.binary()))),
    "categories": lambda: parquet(TABLE.set_column(1, "question", TABLE[1].dictionary_encode())),
    "gzipped": lambda: gzip.compress(parquet(TABLE)),
    "arrow stream": lambda: arrow(TABLE),
    "arrow file": lambda: arrow(TABLE, pa.ipc.new_file),
    "workbook": lambda: workbook([HEADER, *ROWS]),
    "zipped workbook": lambda: zipped(workbook([HEADER, *ROWS])),
    "untidy workbook": lambda: workbook(
        [["说明"]],
        [["标题"], [], *([None, *row] for row in [HEADER, *ROWS]), [None] * 7 + ["注"]],
        change=lambda sheet: sheet.merge_cells("C4:C5"),
    ),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_each_format_reads_as_the_csv_does(read, saving):
    questions, log = read(SAVINGS[saving]())
    assert (questions, log.bad) == (read(CSV)[0], [])


def test_nested_columns(read, pairs):
    pair = {"question": "哪？", "answers": {"text": ["甲"], "answer_start": [1]}}
    paragraph = {"context": "甲甲", "qas": [pair]}
    for record in (pair | {"context": "甲甲"}, {"title": "题", "paragraphs": [paragraph]}):
        [question], _ = read(parquet(pa.Table.from_pylist([record])))
        assert question.passages[0].marked == ((1, 2),)
    content = parquet(pa.Table.from_pylist([{"x": {"ask": "哪？", "body": "甲"}}]))
    assert pairs(content, columns="question=x.ask,passage=x.body") == [("哪？", "甲", ())]
    with pytest.raises(InputError, match=r"--columns question=x\.ask,passage=x\.body"):
        read(content)


def test_a_table_goes_on_over_the_sheets_that_have_its_columns(read):
    def sheet(*texts):
        return [HEADER, *([n, f"{text}？", text, text] for n, text in enumerate(texts))]

    def name_last(sheet):
        sheet.title = "测试集"

    other = [HEADER[1:], ["丁？", "丁", "丁"]]
    content = workbook(sheet("甲"), sheet("乙"), sheet("甲"), other, sheet("戊"), change=name_last)
    questions, log = read(content)
    assert [(q.text, p.id) for q in questions for p in q.passages] == [
        ("甲？", "0"),
        ("乙？", "Sheet1#0"),
    ]
    assert "2 times, first at sheet 'Sheet3'" in log.warnings()[-1]


def test_a_failed_formula_is_a_bad_record_and_no_negative(read):
    rows = [["问", "文", "#REF!"], ["问", "文", "=B2"], ["问", "#N/A", "文"], ["问", "文", "文"]]
    content = workbook([[*HEADER[1:], "note"], *([*row, "#DIV/0!"] for row in rows)])
    for saved in content, "q,passage,answer\n" + "问,文,#VALUE!\n" * 3 + "问,文,文\n":
        [question], log = read(saved)
        assert [passage.kind for passage in question.passages] == ["positive"]
        assert log.skipped == {"malformed": 3}


@pytest.mark.parametrize("saving", ["parquet", "arrow stream", "arrow file", "workbook"])
def test_a_cut_file_is_refused(read, saving):
    with pytest.raises(InputError, match="truncated"):
        read(SAVINGS[saving]()[:-30])


def test_a_workbook_with_other_columns_shows_them(read):
    with pytest.raises(InputError, match="--columns 'question=甲,passage=乙,answer=丙'"):
        read(workbook([["甲", "乙", "丙"], ["哪？", "在北京", "北京"]]))


@pytest.mark.parametrize("corner", ["Z500000", "XFD1048576"])
def test_a_sheet_past_the_limit_is_refused(read, corner):
    content = workbook([HEADER, *ROWS], change=lambda sheet: sheet.__setitem__(corner, 1))
    with pytest.raises(InputError, match="the limit of 10,000,000 cells"):
        read(content)


@pytest.mark.parametrize("saving", ["parquet", "arrow stream"])
def test_too_many_rows(read, monkeypatch, saving):
    monkeypatch.setattr(limits, "ROWS", 1)
    with pytest.raises(InputError, match="more than the limit"):
        read(SAVINGS[saving]())


def test_one_text_repeated_in_every_row_is_a_bomb(read, monkeypatch):
    monkeypatch.setattr(limits, "ANY_RATIO_BELOW", 10**6)
    column = pa.DictionaryArray.from_arrays([0] * 5000, ["x" * 1999])
    content = parquet(pa.table({"question": column, "passage": column}), store_schema=False)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read(content)


def save(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        table = pa.table({"question": [name], "context": ["文"]})
        content = {"arrow": arrow, "parquet": parquet}.get(name.rpartition(".")[2])
        (folder / name).write_bytes(content(table) if content else json.dumps({}).encode())
    return folder


@pytest.mark.parametrize(
    "pattern",
    [
        "{split}/data-0000{n}-of-0000{of}.arrow",
        "data/{split}-0000{n}-of-0000{of}-9f{n}e.parquet",
        "default/{split}/000{n}.parquet",
    ],
)
def test_a_hugging_face_folder_is_a_source(tmp_path, pattern):
    train = [pattern.format(split="train", n=n, of=2) for n in (0, 1)]
    beside = ["dataset_dict.json", "train/state.json", "train/dataset_info.json"]
    save(tmp_path, *train, pattern.format(split="test", n=0, of=1), *beside, "train/cache-1f.arrow")
    source = find_source(tmp_path)
    assert (list(source.splits), source.unused) == (["train", "test"], ())
    assert [question.text for question in read_questions(source.splits["train"])] == train
    assert source.splits["train"].paths == tuple(tmp_path / name for name in train)


def test_one_saved_split_and_its_shards(tmp_path):
    names = [f"data-0000{n}-of-00002.arrow" for n in (0, 1)]
    save(tmp_path, *names, "state.json")
    (tmp_path / names[1]).write_bytes(arrow(pa.table({"question": [""], "context": ["文"]})))
    assert len(list(read_questions(find_file(tmp_path), log := ReadLog()))) == 1
    assert log.bad == [(f"{names[1]}, row 1", "no question")]
    (tmp_path / names[1]).unlink()
    with pytest.raises(InputError, match="one of 2 shards, and its folder has 1"):
        find_source(tmp_path)


def test_a_text_file_is_preferred_to_a_binary_one_beside_it(tmp_path):
    source = find_source(save(tmp_path, "train.json", "train.parquet", "test.parquet"))
    assert [file.name for file in source.splits.values()] == ["train.json", "test.parquet"]
    assert [file.name for file in source.unused] == ["train.parquet"]
