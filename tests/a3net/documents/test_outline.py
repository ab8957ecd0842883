import pytest

from a3net.documents.markdown import read_markdown
from a3net.documents.plain import read_plain

# Each line, and after | the headings that an answer in it is cited under.
STATUTE = """第一章 总则
第一条 本法适用于读者。|第一章 总则 > 第一条
第二条 读者可以借书。|第一章 总则 > 第二条
有下列情形的，不得借书：|第一章 总则 > 第二条
（一）欠费的；|第一章 总则 > 第二条 > （一）
（二）有下列行为的：|第一章 总则 > 第二条 > （二）
1.撕书；|第一章 总则 > 第二条 > （二） > 1.
2.涂画。|第一章 总则 > 第二条 > （二） > 2.
（三）证件过期的。|第一章 总则 > 第二条 > （三）
第一条规定的读者除外。|第一章 总则 > 第二条
第二章 附则
第三条自公布之日起施行。|第二章 附则 > 第三条"""
HANDBOOK = """4. 入职
4.1 报到
应带齐材料。|4. 入职 > 4.1 报到
1. 身份证|4. 入职 > 4.1 报到 > 1.
2. 照片|4. 入职 > 4.1 报到 > 2.
缺一不可。|4. 入职 > 4.1 报到
4.2 试用期为四个月。|4. 入职 > 4.2
5. 考勤
5.1. 迟到扣十元。|5. 考勤 > 5.1.
5.2. 加班另计。|5. 考勤 > 5.2.
1.5 倍工资按月发放。|5. 考勤 > 5.2.
5.2.1 夜班另有补贴。|5. 考勤 > 5.2. > 5.2.1"""
NOTICE = """一、范围
（一）对象
全体员工。|一、范围 > （一）对象
（二）时间
三月开始。|一、范围 > （二）时间
二、要求
按时参加。|二、要求"""
STANDARD = """1 范围
本文件规定了水温。|1 范围
2 要求
2.1 水温
30 分钟内不变。|2 要求 > 2.1 水温"""


@pytest.mark.parametrize("outline", [STATUTE, HANDBOOK, NOTICE, STANDARD], ids=lambda o: o[:2])
@pytest.mark.parametrize(("read", "gap"), [(read_plain, "\n"), (read_markdown, "\n\n")])
def test_a_line_is_cited_under_its_own_clause(outline, read, gap):
    lines = [line.split("|") for line in outline.split("\n")]
    document = read(gap.join(line[0] for line in lines))
    cited = dict(line for line in lines if len(line) == 2)
    assert {text: document.heading(document.text.index(text)) for text in cited} == cited
