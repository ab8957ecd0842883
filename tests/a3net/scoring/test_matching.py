import json

import pytest

from a3net.scoring import Lexicon, judge, normalise, verdict
from a3net.scoring.places import short_name

PLACES = """
130000河北省 120000天津市 120105河北区 330000浙江省 330100杭州市 330106西湖区 360103西湖区
360100南昌市 430921南县 410000河南省 110200县 450000广西壮族自治区 450100南宁市
"""
LEXICON = Lexicon.from_json(
    {
        "format": 1,
        "synonyms": [["月球", "月亮", "Moon", "the moon", "luna"], ["月亮", "婵娟"]],
        "places": [[entry[:6], entry[6:]] for entry in PLACES.split()],
        "measure_words": ["个", "届", "千克", "kg"],
        "countries": ["挪威"],
        "elements": ["钠"],
        "ethnic_groups": ["壮族"],
    }
)


def cases(text):
    return [case.split("/") for case in text.split()]


def both_ways(one, other):
    return verdict(one, other, LEXICON), verdict(other, one, LEXICON)


@pytest.mark.parametrize(
    ("text", "normal"),
    [(" New\u3000York\r\n", "newyork"), ("a\u180eb\u200b", "ab\u200b"), ("İ ΟΔΟΣ", "iοδοσ")],
)
def test_normalising_follows_python_2(text, normal):
    assert normalise(text) == normal


@pytest.mark.parametrize(
    ("shorter", "longer"),
    cases("""
        7/7个 ７/第７届 二十/二十届 7/7KG 7届/第7届 7千克/第7千克 七/七岁 7个/7个人 7个/7个月
        13/13月份 十二月/十二月份 〇/〇月份 221/公元前221年 221/公元221 221年/公元221年
        5分/5分钟 五秒/五秒钟 雨/《雨》 雨/<<雨 雨/雨>> 雨/<雨》 雨/《<雨>》 《雨/《雨》 仙后/仙后座
        鲁国/鲁国人 挪威/挪威人 女/女性 极地/极地地区 侗/侗族 游牧/游牧民族 紫/紫色 南北/南北朝
        隋/隋朝 正比/成正比 反比/反比例 钠/钠元素
    """),
)
def test_affixes_that_go_either_way(shorter, longer):
    assert both_ways(shorter, longer) == ("rule", "rule")


@pytest.mark.parametrize(
    ("gold", "prediction"),
    cases("""
        圆的/圆 兔年/兔 星河/星河公司 星河/星河大学 诈骗/诈骗罪 鲁/鲁国 “雨”/雨 '雨"/雨
    """),
)
def test_affixes_that_go_from_gold_only(gold, prediction):
    assert both_ways(gold, prediction) == ("rule", "wrong")


@pytest.mark.parametrize(
    ("one", "other"),
    cases("""
        7/7米 7/第7 7.5/7.5个 ²/²个 两/两个 千克/第千克 7个/第7个人 十三/十三月份 221年/公元221
        雨/《《雨》 “雨/雨 《雨/雨》 仙/仙座 半人马/半人马座 国/国人 瑞典/瑞典人 辽/辽朝 铁/铁元素
        正比/成正比例 紫/紫色的 猫年/猫 红楼/红楼梦
    """),
)
def test_containing_the_other_is_not_enough(one, other):
    assert both_ways(one, other) == ("wrong", "wrong")


@pytest.mark.parametrize(
    ("one", "other"),
    cases("""
        杭州/杭州市 杭州/浙江省杭州市 西湖/浙江杭州西湖区 西湖区/南昌西湖 南宁/广西壮族自治区南宁市
        河北省/天津市河北区 河南/南
    """),
)
def test_places_that_agree(one, other):
    assert both_ways(one, other) == ("place", "place")


@pytest.mark.parametrize(
    ("one", "other"),
    cases("""
        浙江/浙江杭州 杭州/河北杭州 浙江/杭州浙江 杭州/在杭州 杭州/杭州杭州 杭州/杭州县 县/南县
    """),
)
def test_places_that_do_not(one, other):
    assert both_ways(one, other) == ("wrong", "wrong")


def test_between_chains_of_one_length_the_gold_one_is_checked():
    assert both_ways("广西南宁", "西南宁") == ("wrong", "wrong")
    lexicon = LEXICON.to_json()
    lexicon["places"].append(["510402", "西区"])
    assert verdict("广西南宁", "西南宁", Lexicon.from_json(lexicon)) == "place"
    assert verdict("西南宁", "广西南宁", Lexicon.from_json(lexicon)) == "wrong"


@pytest.mark.parametrize(
    ("name", "short"),
    cases("""
        香港特别行政区/香港 新疆维吾尔自治区/新疆 恩施土家族苗族自治州/恩施土家族
        东乡族自治县/东乡族 内蒙古自治区/内 杭州市/杭州 县/
    """),
)
def test_short_names(name, short):
    assert short_name(name, {"土家族", "苗族", "东乡族"}) == short


def test_synonyms_share_a_row_and_are_not_normalised():
    assert both_ways("月 球", "LUNA") == ("synonym", "synonym")
    assert both_ways("月亮", "婵娟") == ("synonym", "synonym")
    for other in ("婵娟", "Moon", "the moon"):
        assert both_ways("月球", other) == ("wrong", "wrong")


def test_no_result_answers_no_answer():
    assert both_ways("no_answer", "No_Result") == ("strict", "wrong")


def test_a_pair_is_correct_if_any_answer_matches_any_gold():
    assert judge(["太阳", "月球"], ["火星", "月球"], LEXICON) == (True, True)
    assert judge(["太阳", "月球"], ["火星", "月亮"], LEXICON) == (False, True)
    assert judge(["", " "], ["", "色"], LEXICON) == (False, False)
    assert judge(["no_answer"], [], LEXICON) == (False, False)


def test_every_verdict_of_the_official_scorer(real_data, webqa_lexicon_folder):
    lexicon = Lexicon.load(webqa_lexicon_folder)
    lines = (real_data / "scorer/verdicts.jsonl").read_text("utf-8").splitlines()
    known = [json.loads(line) for line in lines]
    assert len(known) == 5187
    assert [k for k in known if verdict(k["gold"], k["prediction"], lexicon) != k["verdict"]] == []
    assert lexicon.official
