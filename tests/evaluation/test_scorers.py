from decimal import Decimal
from random import Random

import pytest

import harness_lab as lab
from harness_lab.evaluation.scorers import normalize_answer


def score_reply(expected, reply, question=""):
    return lab.Expect(expected)(lab.Trace(lab.Task(question), {}, answer=reply))


def expand_cases(replies_by_answer):
    return [
        (expected, reply)
        for expected, replies in replies_by_answer.items()
        for reply in replies.split(" | ")
    ]


CORRECT_REPLIES = {
    "5": "5.0 | +5 | ５ | **5** | `5` | *5* | $5$ | \\boxed{5} | "
    "$\\boxed{5}$ | \\(5\\) | five | 五 | "
    "5 apples | 5kg | 5 km/h | 5°C | It is 5! | x = 5 | "
    "Answer: 5 | **Answer:** 5 | **Answer: 5** | "
    "Answer:\n5 | 2 + 3 = 5 | 2 and 3\n#### 5 | It is 5, not 7 | It is not 7 but 5. | "
    "The answer is 5 because 2 + 3 = 5. | The answer is 5 (2 + 3). | 5 is the answer. | "
    "The answer is 5. Hope this helps! | She has 5 left.\n\nLet me know if you need more. | "
    "The answer is 5. I added 2 and 3. | After 3 days, she has 5 pears. | I think it is 5. | "
    "The sum of 2 and 3 is 5. | She does not eat 2, so she has 5. | ```\n5\n``` | "
    "He has 7. He eats 2. Now 5 remain. | 1. Take 7.\n2. Remove 2.\nThat leaves 5. | "
    "The answer is 7. Wait. The final answer is 5. | So:\n\\[\n\\boxed{5}\n\\] | "
    "Each one costs $5. | 答案是5。 | 答案：5 | 答案为五 | 一共有5個蘋果。 | 一共有五个。 | "
    "不是7，而是5 | 答案是5，不是7。 | 2加3等於5 | 5千克 | 答案是**5**。",
    "6": "<answer>6</answer> | There are 6 lines in app2.log.",
    "18": "$18.00 | 18 dollars | She makes 9 * 2 = $18 every day. | 十八 | eighteen | \\$18",
    "1234": "First 5, then 1,234 in all. | 1\u202f234 | \\boxed{1{,}234} | 一千二百三十四",
    "-3": "It fell to −3 | –3 | minus 3 | negative three | 負3 | 负三 | -$3 | $-3 | 零下3度",
    "0.00001": "1e-05 | 1E-5 | It is 1e-05. | 1 × 10^-5 | 1×10⁻⁵ | $1 \\times 10^{-5}$",
    "30000": "3萬 | 3万 | 三萬 | 30k | 30 thousand | 答案是 3 萬元",
    "35000": "3萬5千 | 3.5萬 | 三万五千",
    "5000000": "5 million | $5 million | 500萬",
    "0.75": ".75 | 3/4 | ¾ | \\frac{3}{4} | 75%",
    "1.5": "1½ | 1 1/2 | 一點五",
    "3/4": "She ate 3/4 of it. | 0.75",
    "50%": "50 % | 50 percent | 50 | 百分之五十",
    "0": "0.0 | -0 | zero | The answer is 0. | 零",
    "1": "one | The answer is one. | 答案是一",
    "5 kg": "5kg | It weighs 5.0 kg.",
    "007": "The code is 007.",
    "2024-03-05": "The date is 2024-03-05.",
    "台北": "台北。 | 答案是台北。 | 「台北」 | 答案：台北 | "
    "答案为“台北”。 | 首都是台北 | 『台北』！",
    "Paris": ' "paris".\n | “Paris” | ‘Paris’ | «Paris» | _Paris_ | The capital is Paris. | '
    "It's Paris! | The answer is: **Paris**. | \\boxed{\\text{Paris}} | It is Paris, not Rome. | "
    "The city that is largest is Paris. | Paris is the answer. | "
    "The answer is Paris. It is on the Seine. | The answer is Paris because it is the capital.",
    "B": "The answer is (B) | (B) | B) | B. | [B] | Option B | "
    "The answer is (B) Paris. | 答案是（B） | "
    "選B | 答案選B | The answer is B. Option A is too small.",
    "a, b, c": "a,b,c | a , b , c | a、b、c | a，b，c | a, b and c | ['a', 'b', 'c'] | a\nb\nc | "
    "The answer is a,b,c.",
    "1, 2, 3": "1,2,3 | [1, 2, 3]",
    "What Is Love": "The answer is What Is Love. | The song is “What Is Love”.",
    "To be or not to be": "The answer is To be or not to be.",
    "St. Louis": "The answer is St. Louis.",
    "O'Neil": "O’Neil",
    "yes": "Yes. | Yes, it is prime. | The answer is yes.",
    "no": "No, it is not prime. | The answer is no.",
    "True": "true | It is true.",
}
INCORRECT_REPLIES = {
    "5": "It is 7, not 5 | The answer is not 5 | It isn't 5. | "
    "5 is wrong | I don't think it is 5 | "
    "I do not think the answer is 5. | x != 5 | x ≠ 5 | anything but 5 | 7 rather than 5 | ~~5~~ | "
    "It is 5, not 5 | The answer is 5. No, that is wrong. | It is 5. Or 6. | It is not:\n5 | "
    "5 million | 5 thousand | 5 dozen | 5k | 5M | $5 m | 5bn | 5 lakh | 5 millions | 5% | 5‰ | "
    "–5 | −5 | —5 | - 5 | minus 5 | negative 5 | 5 below zero | ±5 | 負5 | 负5 | 零下5度 | "
    "0.5 | .5 | 55 | 5.5 | 5,5 | 1.2.5 | 05 | 3/5 | 5/3 | 10/2 | 3:5 | 5:30 | 2^5 | 5² | 5½ | "
    "√5 | sqrt(5) | \\sqrt{5} | 5π | 5x | 5 squared | half of 5 | 5 and a half | 5 thirds | A5 | "
    "COVID-5 | 2 + 5 | 5 + 2 | x - 5 | 5e3 | 5... | twenty-five | five hundred | "
    "3-5 | 3 to 5 | three to 5 | between 3 and 5 | 3~5 | 3到5 | 5 out of 7 | 4, 5 | 4 5 | 4\n5 | "
    "4 or 5 | 5 or 6 | 5 or more | 5 (or 6) | x = 3 or x = 5 | x = 3, y = 5 | 3 cats and 5 dogs | "
    "It is 7. It is 5. | Answer: 7\nAnswer: 5 | Answer: 5\n6 | \\boxed{4} \\boxed{5} | "
    "\\boxed{5} or 6 | \\boxed{5} million | -\\boxed{5} | not \\boxed{5} | - 4\n- 5 | "
    "The answer is 7. I checked it 5 times. | The answer is 7 because 12 - 7 = 5 | "
    "maybe 5 | It might be 5. | 5? | Is it 5? | about 5 | ~5 | at least 5 | more than 5 | >5 | "
    "x >= 5 | <= 5 | 5+ | up to 5 | It is 5, but I am not sure. | If it is 5 we stop | "
    "不是5 | 答案不是5 | 5不對 | 4或5 | 4还是5 | 可能是5 | "
    "大約5 | 大约是5 | 5左右 | 5個以上 | 超過5 | "
    "5萬 | 5亿 | 5成 | 5折 | 5個半 | 五十 | 十五 | 五六個 | "
    "三分之五 | 百分之五 | 是5嗎 | 第5 | 星期五",
    "6": "6 M | 6, roughly | 6 (approximately) | 6-ish | one in 6 | 6 to one | a hundred and six | "
    "log 6 | 負的6 | Some say 6 | See app6.log",
    "4": "3/4 | ¾ | \\frac{3}{4}",
    "3": "3萬 | 3万 | 3千 | 1, 2, 3 | 1,2,3 | 1、2、3 | "
    "[1, 2, 3] | 1\n2\n3 | 1, 2 and 3 | It fell to -3",
    "52": "5²",
    "56": "五六",
    "18": "18 or 19 | 118",
    "$5": "€5 | 5 euros | 5 cents | 5%",
    "5 kg": "5 g | 5 | 5 kg/m",
    "007": "7",
    "3/4": "6/8 | 3",
    "1234": "1, 234 | 1.234",
    "Oslo": "It is not Oslo. | Bergen, Oslo | Oslo or Bergen | "
    "It is Bergen or it is Oslo. | Oslo? | "
    "I don't think it is Oslo. | Maybe it is Oslo. | It is Bergen, not Oslo. | New Oslo | "
    "The wrong answer is Oslo. | It is Oslo. No, Bergen. | It is Bergen. It is Oslo. | "
    "Answer:\nOslo\nBergen | The answer is Bergen. Its rival is Oslo. | Not Oslo is the answer",
    "台北": "不是台北 | 答案不是台北。 | 台北或台中 | 可能是台北 | "
    "新台北 | 是台北嗎？ | 台中還是台北",
    "Love": "The answer is What Is Love. | What Is Love | The song is What Is Love.",
    "B": "A or B | (A) | AB | (B) or (C) | (B), (C) | not B | (B) is wrong | B. No, C.",
    "A": "A cat | The answer is a dog.",
    "a, b, c": "a, b | c, b, a | a, b, c, d | a, b or c | abc",
    "(1, 2)": "[1, 2]",
    "yes": "No | Yes and no | Yes, or no | yesterday | Yes. Actually, no. | not yes",
    "no": "No idea | No, maybe | not sure",
    "True": "not true | True or False | untrue",
    "init": "__init__",
    ".py": "*.py",
    "C": "C++ | C#",
}


@pytest.mark.parametrize(("expected", "reply"), expand_cases(CORRECT_REPLIES))
def test_correct_reply_passes(expected, reply):
    assert score_reply(expected, reply) is True


@pytest.mark.parametrize(("expected", "reply"), expand_cases(INCORRECT_REPLIES))
def test_different_negated_or_ambiguous_reply_fails(expected, reply):
    assert score_reply(expected, reply) is False


def test_percent_sign_is_a_unit_if_the_question_mentions_percentages():
    assert score_reply("50", "50%", "What percentage is left?")
    assert not score_reply("0.5", "50%", "What percentage is left?")


def test_multiplier_is_a_unit_if_the_question_asks_for_it():
    assert score_reply("7", "7 dozen eggs", "How many dozens of eggs?")
    assert score_reply("84", "7 dozen eggs", "How many eggs?")


def test_version_numbers_are_compared_as_text():
    assert score_reply("3.10", "It needs 3.10.", "Which version?")
    assert not score_reply("3.10", "3.1", "Which version?")
    assert score_reply("3.10", "3.1", "What does it cost?")


def test_number_repeated_from_the_question_is_not_the_answer():
    question, reply = "What do 16 glasses cost?", "He pays $64 for 16 glasses."
    assert score_reply("64", reply, question)
    assert not score_reply("16", reply, question)
    assert not score_reply("64", reply)


@pytest.mark.parametrize(
    ("content", "passes"),
    [("18\n", True), ("$18.00", True), ("4\n18", False), ("It is 18.", False), (None, False)],
)
def test_output_file_must_contain_only_the_answer(content, passes):
    files = {} if content is None else {"out": content}
    assert lab.Expect("18", "out")(lab.Trace(lab.Task(""), files, answer="18")) is passes


def test_repr_is_stable_because_stored_runs_hash_it():
    assert repr(lab.Expect("5", "out")) == "Expect(answer='5', output='out')"


def test_normalize_answer_groups_spellings_of_one_value():
    assert normalize_answer("$1,234.50") == normalize_answer("1234.5.") == Decimal("1234.5")
    assert normalize_answer("“Oslo”") == normalize_answer("oslo.") == "oslo"
    assert len({normalize_answer(text) for text in ("7", "007", "7%", "-7", "7 million")}) == 5


TEMPLATES = (
    "{} | **{}** | The answer is {}. | It is {}. | \\boxed{{{}}} | 答案是{}。 | 「{}」".split(" | ")
)
DOUBTFUL_TEMPLATES = (
    "not {0} | It is {1}, not {0} | {1} or {0} | {0} or {1} | {1}, {0} | {1}\n{0} | maybe {0} | "
    "{0}? | 不是{0} | {1}或{0} | 可能是{0} | Answer: {1}\nAnswer: {0}"
).split(" | ")


def generate_number(rng):
    return Decimal(rng.randint(-(10 ** rng.randint(1, 7)), 10**5)).scaleb(-rng.randint(0, 3))


def test_number_passes_for_its_own_value_only():
    rng = Random(0)
    for _ in range(400):
        value = generate_number(rng)
        spelling = rng.choice(["{:f}", "{:,f}", "{:e}", "{:.4f}", "${:,f}"]).format(value)
        reply = rng.choice(TEMPLATES).format(spelling.replace("-", rng.choice("-−–"), value < 0))
        assert score_reply(f"{value:f}", reply), reply
        digits = f"{abs(value):f}"
        others = {-value, value * 10, value / 1000, value + 1, generate_number(rng)}
        others |= {Decimal(part) for part in (digits[:1], digits[-1:], *digits.split("."))}
        assert not any(score_reply(f"{other:f}", reply) for other in others - {value}), reply


def test_text_passes_for_its_whole_value_only():
    rng = Random(1)
    words = "Red Is Love Was New York 台北 大學 Are Blue".split()
    for _ in range(300):
        phrase = rng.choices(words, k=rng.randint(2, 4))
        reply = rng.choice(TEMPLATES).format(" ".join(phrase))
        assert score_reply(" ".join(phrase), reply), reply
        for other in (phrase[1:], phrase[:-1], phrase[-1:], [*phrase, "Red"]):
            assert not score_reply(" ".join(other), reply), reply


def test_negation_alternative_or_hedge_never_passes():
    rng = Random(2)
    for _ in range(400):
        numbers = [str(number) for number in rng.sample(range(-99, 9999), 2)]
        values = rng.choice([numbers, rng.sample(["Oslo", "Lima", "台北", "B"], 2)])
        reply = rng.choice(DOUBTFUL_TEMPLATES).format(*values)
        assert not score_reply(values[0], rng.choice(["{}", "Answer: {}"]).format(reply)), reply


def test_arbitrary_reply_passes_for_at_most_one_number():
    rng = Random(3)
    tokens = [*"0125.,-/$%()=\n萬五十點負*{}", " ", " is ", "not ", "\\boxed{", "e", "Answer: "]
    for _ in range(1000):
        reply = "".join(rng.choices(tokens, k=rng.randint(0, 9)))
        assert sum(score_reply(value, reply) for value in "0 1 2 5 -5 12 0.5".split()) <= 1, reply
