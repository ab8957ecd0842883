"""An answer that was saved as a value reads as its passage writes it."""

import datetime
import json

import pyarrow as pa
import pytest

from tests.pipeline.ingest.test_binary_formats import parquet, workbook
from tests.pipeline.ingest.test_cases import case


def test_typed_cells(pairs):
    answers = [answer for _, _, (answer,) in pairs(case("typed-cells.xlsx"))]
    assert answers == ["3.5%", "2020年3月5日", "2020年3月", "3月5日", "8:30", "12.50", "010"]


def test_other_typed_cells(pairs):
    typed = {
        "25:30": datetime.timedelta(hours=25, minutes=30),
        "3:2": datetime.time(3, 2),
        "2020年3月5日8:30": datetime.datetime(2020, 3, 5, 8, 30),
        "3/5": datetime.date(2026, 3, 5),
        "¥1,200.00": 1200,
        "-7.50%": -0.075,
    }
    rows = [[f"{text}？", f"是{text}。", value] for text, value in typed.items()]
    found = pairs(workbook([["question", "passage", "answer"], *rows]))
    assert [answer for _, _, (answer,) in found] == list(typed)


@pytest.mark.parametrize(
    ("cell", "passage", "answer"),
    [
        ("08:30:00", "8:30-17:00营业", "8:30"),
        ("17:00:00", "8:30-17:00营业", "17:00"),
        ("8:30", "早上08:30开门", "08:30"),
        ("8:30:00 AM", "早上８：３０开门", "８：３０"),
        ("08:30:00", "8点开门，8点半上课", "8点半"),
        ("08:00:00", "8点半上课，8点开门", "8点"),
        ("15:30:00", "It shuts at 3:30 pm on Friday", "3:30 pm"),
        ("15:30:00", "下午3:30关门", "下午3:30"),
        ("08:30:00", "18:30或8:30:15", "08:30:00"),
        ("2020-03-05 00:00:00", "于 2020 年 3 月 5 日签", "2020 年 3 月 5 日"),
        ("2020-03-05", "On March 5, 2020, it opened", "March 5, 2020"),
        ("2020-03-05", "On 5 Mar 2020 it opened", "5 Mar 2020"),
        ("2020-03-01", "2020年3月5日签，2020年3月生效", "2020年3月"),
        ("2020-03-05", "2020年3月15日", "2020-03-05"),
        ("3.50%", "利率3.5%", "3.5%"),
        ("0.035", "利率3.50％", "3.50％"),
        ("$1,200.00", "售价1200元", "1200"),
        ("1234567.5", "共1,234,567.50元", "1,234,567.50"),
        ("1.234,5", "共1234.5元", "1234.5"),
        ("7", "1,007人看了007", "007"),
        ("12", "12.5元或12.00元", "12.00"),
        ("12.5", "12.50元或12.5元", "12.5"),
        ("12.5", "112.50元或12.55元", "12.5"),
        ("10", "2010年", "10"),
    ],
)
def test_a_saved_value(pairs, cell, passage, answer):
    assert pairs(f"question\tpassage\tanswer\n问\t{passage}\t{cell}\n")[0][2] == (answer,)


@pytest.mark.parametrize(("number", "answer"), [(12.5, "12.50"), (10, "010")])
def test_a_number_in_json_or_parquet(pairs, number, answer):
    pair = {"passage": "区号010，单价12.50元", "answer": number}
    for content in (
        json.dumps([{"question": "问", "passages": [pair]}]),
        parquet(pa.Table.from_pylist([{"question": "问"} | pair])),
    ):
        assert pairs(content)[0][2] == (answer,)
