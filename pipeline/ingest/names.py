"""The names that fields and columns go by."""

import functools
import re
import unicodedata

from pipeline.ingest.read_log import BadRecord, quoted

# Our name for a field, then others'. Names after the bar count only if no better one is there.
_NAMES = {
    "question": "questions query question_text query_text 问题 问句 提问 問題 | q 题目 题干 查询",
    "passage": "context evidence paragraph document passage_text context_text 段落 文章 篇章 "
    "上下文 证据 文档 原文 證據 | text content doc article p 文本 正文 内容 材料 背景 內容",
    "answer": "answers answer_text answers_text gold_answer 答案 标准答案 参考答案 正确答案 "
    "| a gold 回答",
    "answer_start": "answers_answer_start start_position 答案位置 答案起始位置 | start",
    "answer_end": "answers_answer_end 答案结束位置",
    "is_impossible": "unanswerable",
    "id": "pair_id example_id 编号 編號 | uid 序号",
    "question_id": "qid query_id q_key 问题编号 问题id",
    "passage_id": "pid evidence_id e_key 段落编号 段落id",
    "passages": "evidences contexts documents",
    "qas": "",
    "question_tokens": "",
    "evidence_tokens": "",
    "golden_answers": "",
    "golden_labels": "",
    "type": "",
    "q-e.comm_features": "",
    "eecom_features_list": "",
}
# Spacing, joining marks, a byte-order mark, and a remark such as "(required)".
_DECORATION = re.compile(r"[\s_.:*#\ufeff\u200b-]|(?<=.)\([^()]*\)\s*$")
# As in answer2, answers.0.text and 答案二.
_NUMBER = re.compile(r"\d{1,3}|[一二三四五六七八九]$")


@functools.lru_cache(maxsize=1024)
def fold(name: str) -> str:
    return _DECORATION.sub("", unicodedata.normalize("NFKC", name[:100])).casefold()


_TIERS = [(field, tier) for field, rest in _NAMES.items() for tier in f"{field} {rest}".split("|")]
_KNOWN = {
    fold(name): (rank, field) for rank, (field, tier) in enumerate(_TIERS) for name in tier.split()
}


def _meaning(name: str) -> tuple[int, str, str] | None:
    """The rank of a name among its field's, that field, and an answer's number if it has one."""
    key = fold(name)
    if known := _KNOWN.get(key):
        return *known, ""
    number = _NUMBER.search(key)
    known = _KNOWN.get(_NUMBER.sub("", key, count=1).replace("/", ""))
    return (*known, number[0]) if number and known and known[1].startswith("answer") else None


@functools.lru_cache(maxsize=256)
def field_of(name: str) -> str | None:
    """The field that a column may hold, whatever stands beside it."""
    meaning = _meaning(name)
    return meaning[1] if meaning else None


@functools.lru_cache(maxsize=256)
def recognise(names: tuple[str, ...]) -> dict[str, str]:
    """For each field that we know among `names`: our name for it, and the file's.

    Numbered answers and their offsets are the fields "answer 2", "answer_start 2" and so on.
    """
    found: dict[str, str] = {}
    best: dict[str, int] = {}
    known = [(*meaning, name) for name in names if (meaning := _meaning(name))]
    for rank, kind, number, name in sorted(known, key=lambda each: each[0]):
        field = f"{kind} {number}".strip()
        if best.setdefault(kind, rank) < rank:
            continue
        if field in found:
            raise BadRecord(
                "malformed",
                f"both {quoted(found[field])} and {quoted(name)} could be the {field}; "
                "rename one, or choose with --columns",
            )
        found[field] = name
    if fold(found.get("answer", "")) == "a" and "b" in map(fold, names):
        raise BadRecord(
            "malformed",
            "A and B look like the choices of a multiple-choice question, so A is not taken for "
            "the answer; name the answer's column with --columns answer=NAME",
        )
    return found
