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


def fold(name: str) -> str:
    return _DECORATION.sub("", unicodedata.normalize("NFKC", name[:100])).casefold()


@functools.lru_cache(maxsize=256)
def recognise(names: tuple[str, ...]) -> dict[str, str]:
    """For each field that we know among `names`: our name for it, and the file's."""
    found = {}
    folded = [fold(name) for name in names]
    for field, tiers in _tiers().items():
        for tier in tiers:
            matches = [name for name, key in zip(names, folded, strict=True) if key in tier]
            if len(matches) > 1:
                both = " and ".join(map(quoted, matches[:2]))
                raise BadRecord("malformed", f"both {both} could be the {field}; rename one")
            if matches:
                found[field] = matches[0]
                break
    return found


@functools.cache
def _tiers() -> dict[str, list[set[str]]]:
    return {
        field: [set(map(fold, tier.split())) for tier in f"{field} {others}".split("|")]
        for field, others in _NAMES.items()
    }
