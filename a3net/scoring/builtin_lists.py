"""Small word lists of our own, for scoring without WebQA's."""

from typing import Any

_SYNONYMS = """
中国/中华人民共和国 美国/美利坚合众国 英国/联合王国 俄罗斯/俄罗斯联邦 韩国/大韩民国
奥运会/奥林匹克运动会 世贸组织/世界贸易组织/wto 世卫组织/世界卫生组织/who 欧盟/欧洲联盟
北大/北京大学 珠峰/珠穆朗玛峰 月球/月亮 电脑/计算机 土豆/马铃薯 番茄/西红柿 二氧化碳/co2
0/零 1/一 2/二/两 3/三 4/四 5/五 6/六 7/七 8/八 9/九 10/十 11/十一 12/十二
"""
# The provincial level of the national standard GB/T 2260, by the first two digits of the code.
_PROVINCES = """
11北京市 12天津市 13河北省 14山西省 15内蒙古自治区 21辽宁省 22吉林省 23黑龙江省 31上海市
32江苏省 33浙江省 34安徽省 35福建省 36江西省 37山东省 41河南省 42湖北省 43湖南省 44广东省
45广西壮族自治区 46海南省 50重庆市 51四川省 52贵州省 53云南省 54西藏自治区 61陕西省 62甘肃省
63青海省 64宁夏回族自治区 65新疆维吾尔自治区 71台湾省 81香港特别行政区 82澳门特别行政区
"""
# A province's capital has the province's two digits, then 0100.
_CAPITALS = """
13石家庄 14太原 15呼和浩特 21沈阳 22长春 23哈尔滨 32南京 33杭州 34合肥 35福州 36南昌 37济南
41郑州 42武汉 43长沙 44广州 45南宁 46海口 51成都 52贵阳 53昆明 54拉萨 61西安 62兰州 63西宁
64银川 65乌鲁木齐
"""
_WORDS = {
    "measure_words": """
        个 位 名 人 只 条 张 本 部 首 件 种 座 颗 块 根 枚 次 届 级 层 倍 度 元 年 月 个月 日 天 周
        小时 分 分钟 秒 岁 米 厘米 毫米 千米 公里 平方米 平方公里 克 千克 公斤 吨 升 毫升
    """,
    # Names that end in 国 need no list.
    "countries": """
        日本 朝鲜 蒙古 越南 印度 伊朗 以色列 土耳其 埃及 南非 俄罗斯 波兰 奥地利 瑞士 瑞典 挪威 丹麦
        芬兰 荷兰 比利时 西班牙 葡萄牙 意大利 希腊 加拿大 墨西哥 巴西 阿根廷 澳大利亚 新西兰
    """,
    "elements": "氢 氦 锂 碳 氮 氧 氟 钠 镁 铝 硅 磷 硫 氯 钾 钙 铁 铜 锌 银 锡 碘 金 汞 铅 镭 铀",
    "ethnic_groups": "汉族 壮族 回族 满族 苗族 彝族 藏族 蒙古族 维吾尔族 土家族",
}


def lists() -> dict[str, Any]:
    provinces = [(entry[:2] + "0000", entry[2:]) for entry in _PROVINCES.split()]
    capitals = [(entry[:2] + "0100", entry[2:] + "市") for entry in _CAPITALS.split()]
    return {
        "synonyms": [row.split("/") for row in _SYNONYMS.split()],
        "places": provinces + capitals,
        **{name: words.split() for name, words in _WORDS.items()},
    }
