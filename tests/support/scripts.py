# ruff: noqa: RUF001
"""One fact, and a question on it, in each of several scripts."""

from typing import NamedTuple


class Fact(NamedTuple):
    small_talk: str
    turn: str
    question: str
    gold: str
    right: str  # the gold, punctuated as a model would
    wrong: str


FACTS = {
    "chinese": Fact(
        "早上好，吃过饭了吗？",
        "我把护照放在厨房抽屉里了。",
        "护照放在哪儿？",
        "厨房抽屉",
        "“厨房抽屉”。",
        "书包。",
    ),
    "japanese": Fact(
        "おはようございます。",
        "自転車は駅前に止めた。",
        "自転車はどこ？",
        "駅前の広場",
        "「駅前の広場」。",
        "学校。",
    ),
    "korean": Fact(
        "좋은 아침이에요.",
        "여권을 부엌 서랍에 넣었다.",
        "여권은 어디 있나?",
        "부엌 서랍",
        "부엌서랍…",
        "가방.",
    ),
    "thai": Fact("สวัสดีครับ", "ฉันเก็บกุญแจไว้ในลิ้นชัก", "กุญแจอยู่ที่ไหน", "ในลิ้นชัก", "“ใน ลิ้นชัก”", "รถ"),
    "hindi": Fact("कैसे हो तुम?", "चाबी नीली मेज़ पर रखी।", "चाबी कहाँ है?", "नीली मेज़", "नीली मेज़।", "नाला मज़ा।"),
    "russian": Fact(
        "Доброе утро.", "Паспорт лежит в ящике.", "Где паспорт?", "в ящике", "«В ящике»", "Дома."
    ),
}


def conversation(name, date="2024-03-02"):
    """In LoCoMo's format. The evidence comes after more small talk than a search returns."""
    fact = FACTS[name]
    texts = [*[fact.small_talk] * 12, fact.turn]
    turns = [{"speaker": "A", "dia_id": f"D1:{n}", "text": text} for n, text in enumerate(texts, 1)]
    return {
        "sample_id": name,
        "conversation": {"session_1_date_time": date, "session_1": turns},
        "qa": [{"question": fact.question, "answer": fact.gold, "category": 4, "evidence": ["D1:13"]}],
    }
