"""The `tables` suites: questions about real data sets, each in English and then in Chinese."""

import re
from collections.abc import Callable, Sequence
from random import Random

from harness_lab.evaluation.suites.datasets import (
    DEV_DATASETS,
    HELD_OUT_DATASETS,
    Bilingual,
    Dataset,
)
from harness_lab.evaluation.suites.specs import TaskSpec
from harness_lab.evaluation.suites.table_questions import (
    QUESTION_FAMILIES,
    Question,
    format_wording,
)
from harness_lab.evaluation.suites.table_scorer import NUMBER_PATTERN, normalize_dates

LANGUAGES = Bilingual._fields
MIN_ANSWER_MAGNITUDE = 0.1  # a smaller answer is too close to 0 once it is rounded
FILE_WORDINGS = [
    ("{question} Use {file}.", "{question}请用{file}。"),
    ("In {file}: {question}", "在{file}中，{question}"),
    ("I have a file {file}. {question}", "我有一个{file}。{question}"),
    ("{question} The data is in {file}.", "根据{file}，{question}"),
]
# Each pair is a Simplified character that the wordings use, and its Traditional form.
_TO_TRADITIONAL = {
    ord(simplified): traditional
    for simplified, traditional in map(
        tuple,
        (
            "长長 鳍鰭 体體 种種 岛島 屿嶼 别別 风風 气氣 仑侖 数數 马馬 产產 称稱 价價 码碼 纬緯 "
            "经經 点點 宽寬 净淨 发發 电電 来來 筑築 业業 霉黴 链鏈 兰蘭 细細 伤傷 总總 于於 过過 "
            "为為 记記 录錄 条筆 统統 计計 几幾 满滿 请請 问問 帮幫 时時 从從 据據 么麼 单單 个個 "
            "诉訴 现現 组組 后後 “「 ”」"
        ).split(),
    )
}


def _is_scorable(question: Question) -> bool:
    """Return False for an answer that is missing, near 0, or contained in the question."""
    answer, text = question.scorer.answer, normalize_dates(" ".join(question.text))
    if isinstance(answer, str):
        return answer.casefold() not in text.casefold()
    numbers = NUMBER_PATTERN.findall(text)
    return abs(answer) >= MIN_ANSWER_MAGNITUDE and f"{round(answer, 2):g}" not in numbers


def _format_chinese(rng: Random, text: str) -> str:
    """Return `text` in either script, usually with spaces around Latin words and numbers."""
    if rng.random() < 0.7:
        text = re.sub(r"(?<=[一-鿿])(?=[!-~])|(?<=[!-~])(?=[一-鿿])", " ", text)
    return text.translate(_TO_TRADITIONAL) if rng.random() < 0.5 else text


def _build_family(
    datasets: Sequence[Dataset], name: str, language: str
) -> Callable[[Random], TaskSpec]:
    def generate_task(rng: Random) -> TaskSpec:
        question = None
        while not (question and _is_scorable(question)):
            dataset = rng.choice(datasets)
            question = QUESTION_FAMILIES[name](rng, dataset)
        files, text = {dataset.file_name: dataset.text}, question.text
        if rng.random() < 0.3:
            irrelevant = rng.choice([other for other in datasets if other is not dataset])
            files[irrelevant.file_name] = irrelevant.text
        if len(files) > 1 or rng.random() < 0.6:
            text = format_wording(rng, FILE_WORDINGS, question=text, file=dataset.file_name)
        prompt = text.en if language == "en" else _format_chinese(rng, text.zh)
        return TaskSpec(prompt, files, question.scorer)

    generate_task.__name__ = f"{name}/{language}"
    return generate_task


def _build_families(datasets: Sequence[Dataset]) -> list[Callable[[Random], TaskSpec]]:
    return [
        _build_family(datasets, name, language)
        for name in QUESTION_FAMILIES
        for language in LANGUAGES
    ]


FAMILIES = _build_families(HELD_OUT_DATASETS)
DEV_FAMILIES = _build_families(DEV_DATASETS)
