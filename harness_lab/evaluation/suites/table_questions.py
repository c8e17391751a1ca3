"""The question families of the `tables` suites: wordings, and ground truth from pandas.

A family samples one question about a data set. It returns None if the data set lacks the columns
that it needs, or if the sampled question has no unique answer.
"""

from collections.abc import Sequence
from random import Random
from typing import TYPE_CHECKING, Any, NamedTuple

from harness_lab.evaluation.suites.datasets import Bilingual, Dataset
from harness_lab.evaluation.suites.table_scorer import MONTH_NAMES, TableScorer, normalize_dates

if TYPE_CHECKING:
    import pandas as pd

Wordings = Sequence[tuple[str, str]]  # pairs of an English and a Chinese template

STATISTICS = {
    "mean": [("average", "平均值"), ("mean", "平均数")],
    "median": [("median", "中位数")],
    "max": [("highest", "最高值"), ("maximum", "最大值")],
    "min": [("lowest", "最低值"), ("minimum", "最小值")],
    "sum": [("total", "总和")],
}
COMPARISONS = {
    "gt": [("above", "高于"), ("greater than", "大于"), ("over", "超过")],
    "lt": [("below", "低于"), ("less than", "小于")],
    "ge": [("at least", "至少为")],
    "le": [("at most", "至多为")],
}
EXTREMES = {
    "max": [("highest", "最高"), ("largest", "最大")],
    "min": [("lowest", "最低"), ("smallest", "最小")],
}
COUNT_WORDINGS = [
    ("How many {rows} are there where {condition}?", "{condition}的记录有多少条？"),
    ("Count the {rows} where {condition}.", "统计一下{condition}的记录数。"),
    ("For how many {rows} is it true that {condition}?", "有几条记录满足{condition}？"),
    ("I need the number of {rows} whose {condition}.", "请问{condition}的记录一共有多少条？"),
]


class Question(NamedTuple):
    text: Bilingual
    scorer: TableScorer


class Condition(NamedTuple):
    text: Bilingual
    mask: "pd.Series[bool]"
    literals: tuple[str, ...] = ()


def format_wording(rng: Random, wordings: Wordings, **fields: object) -> Bilingual:
    """Fill in one of `wordings`. A tuple in `fields` has one value for each language."""
    return Bilingual(
        *(
            template.format_map(
                {name: v[index] if isinstance(v, tuple) else v for name, v in fields.items()}
            )
            for index, template in enumerate(rng.choice(wordings))
        )
    )


def _name_column(rng: Random, dataset: Dataset, column: str) -> Bilingual:
    """Return the name in the file, or a natural name: often in English, sometimes in Chinese."""
    english, _, chinese = dataset.translations.get(column, f"{column}/{column}").partition("/")
    sample = rng.random()
    return Bilingual(english if sample < 0.6 else column, chinese if sample < 0.25 else column)


def _choose_statistic(rng: Random, dataset: Dataset) -> tuple[str, tuple[str, str]]:
    name = rng.choice(["mean", *(n for n in STATISTICS if n != "sum" or dataset.is_additive)])
    return name, rng.choice(STATISTICS[name])


def _build_equality(rng: Random, dataset: Dataset, column: str, value: object) -> Condition:
    wordings = [
        ("{column} is {value}", "{column}为{value}"),
        ("{column} is {value}", "{column}是{value}"),
        ('{column} is "{value}"', "{column}等于“{value}”"),
    ]
    text = format_wording(rng, wordings, column=_name_column(rng, dataset, column), value=value)
    literals = () if str(value).isdigit() else (normalize_dates(str(value)),)
    return Condition(text, dataset.frame[column] == value, literals)


def _sample_category(rng: Random, dataset: Dataset) -> Condition:
    column = rng.choice(dataset.categories)
    return _build_equality(rng, dataset, column, rng.choice(dataset.frame[column].dropna().array))


def _sample_threshold(rng: Random, dataset: Dataset) -> Condition:
    column, operator = rng.choice(dataset.measures), rng.choice(list(COMPARISONS))
    values = dataset.frame[column]
    quantile = values.quantile(rng.uniform(0.15, 0.85))
    threshold = float(f"{quantile:.{2 if abs(quantile) < 100 else 3}g}")
    text = format_wording(
        rng,
        [("{column} is {comparison} {threshold:g}", "{column}{comparison}{threshold:g}")],
        column=_name_column(rng, dataset, column),
        comparison=rng.choice(COMPARISONS[operator]),
        threshold=threshold,
    )
    return Condition(text, getattr(values, operator)(threshold))


def _join_conditions(first: Condition, second: Condition) -> Condition:
    text = Bilingual(f"{first.text.en} and {second.text.en}", f"{first.text.zh}且{second.text.zh}")
    return Condition(text, first.mask & second.mask, first.literals + second.literals)


def _ask_count(rng: Random, dataset: Dataset, condition: Condition) -> Question:
    text = format_wording(rng, COUNT_WORDINGS, rows=dataset.row_noun, condition=condition.text)
    return Question(text, TableScorer(int(condition.mask.sum()), condition.literals))


def _ask_statistic(
    rng: Random, dataset: Dataset, wordings: Wordings, condition: Condition | None = None
) -> Question | None:
    column, (statistic, words) = rng.choice(dataset.measures), _choose_statistic(rng, dataset)
    values = dataset.frame[column][condition.mask] if condition else dataset.frame[column]
    if values.count() < 2:
        return None
    text = format_wording(
        rng,
        wordings,
        rows=dataset.row_noun,
        statistic=words,
        column=_name_column(rng, dataset, column),
        condition=condition and condition.text,
    )
    answer = round(float(values.agg(statistic)), 10)
    return Question(text, TableScorer(answer, condition.literals if condition else ()))


def _ask_extreme(
    text: Bilingual, scores: "pd.Series[Any]", extreme: str, literals: tuple[str, ...] = ()
) -> Question | None:
    """Expect the index label of the `extreme` of `scores`, unless it is tied or is not text."""
    winners = scores.index[(scores - scores.agg(extreme)).abs() < 1e-6]
    if len(winners) != 1 or len(scores) < 2 or not isinstance(winners[0], str):
        return None
    answer = normalize_dates(winners[0])
    labels = normalize_dates("\n".join(scores.index.dropna().unique())).splitlines()
    return Question(text, TableScorer(answer, literals, tuple(x for x in labels if x != answer)))


def ask_filtered_count(rng: Random, dataset: Dataset) -> Question | None:
    return _ask_count(rng, dataset, _sample_category(rng, dataset)) if dataset.categories else None


def ask_threshold_count(rng: Random, dataset: Dataset) -> Question | None:
    return _ask_count(rng, dataset, _sample_threshold(rng, dataset))


def ask_two_conditions(rng: Random, dataset: Dataset) -> Question | None:
    if not dataset.categories:
        return None
    conditions = [_sample_category(rng, dataset), _sample_threshold(rng, dataset)]
    joined = _join_conditions(*rng.sample(conditions, 2))
    if any(joined.mask.equals(condition.mask) for condition in conditions):
        return None  # one condition alone would give the same count
    return _ask_count(rng, dataset, joined)


def ask_aggregate(rng: Random, dataset: Dataset) -> Question | None:
    wordings = [
        ("What is the {statistic} {column}?", "{column}的{statistic}是多少？"),
        (
            "Give me the {statistic} {column} across all {rows}.",
            "求全部记录{column}的{statistic}。",
        ),
        ("What's the overall {statistic} {column}?", "整体来看，{column}的{statistic}是多少？"),
        ("Find the {statistic} {column}.", "帮我算一下{column}的{statistic}。"),
    ]
    return _ask_statistic(rng, dataset, wordings)


def ask_filtered_aggregate(rng: Random, dataset: Dataset) -> Question | None:
    if not dataset.categories:
        return None
    wordings = [
        (
            "What is the {statistic} {column} where {condition}?",
            "{condition}时，{column}的{statistic}是多少？",
        ),
        (
            "Among {rows} whose {condition}, what is the {statistic} {column}?",
            "在{condition}的记录中，{column}的{statistic}是多少？",
        ),
        (
            "Looking only at {rows} where {condition}, give the {statistic} {column}.",
            "只看{condition}的记录，求{column}的{statistic}。",
        ),
    ]
    return _ask_statistic(rng, dataset, wordings, _sample_category(rng, dataset))


def ask_date_range(rng: Random, dataset: Dataset) -> Question | None:
    if not dataset.date:
        return None
    dates = dataset.dates
    date = dates.iloc[rng.randrange(len(dates))]
    year, month = date.year, date.month
    periods = [
        Condition(Bilingual(f"in {year}", f"{year}年"), dates.dt.year == year),
        Condition(Bilingual(f"from {year} onwards", f"从{year}年起"), dates.dt.year >= year),
    ]
    if dates.dt.day.nunique() > 1:
        text = Bilingual(f"in {MONTH_NAMES[month - 1]} {year}", f"{year}年{month}月")
        periods.append(Condition(text, periods[0].mask & (dates.dt.month == month)))
    wordings = [
        (
            "What was the {statistic} {column} {condition}?",
            "{condition}，{column}的{statistic}是多少？",
        ),
        (
            "Find the {statistic} {column} over all {rows} {condition}.",
            "求{condition}所有记录{column}的{statistic}。",
        ),
        (
            "Using only the data {condition}, what is the {statistic} {column}?",
            "只看{condition}的数据，{column}的{statistic}是多少？",
        ),
    ]
    period = rng.choice(periods)
    return None if period.mask.all() else _ask_statistic(rng, dataset, wordings, period)


def ask_top_row(rng: Random, dataset: Dataset) -> Question | None:
    if not dataset.label:
        return None
    column, extreme = rng.choice(dataset.measures), rng.choice(list(EXTREMES))
    wordings = [
        (
            "What is the {label} of the row with the {extreme} {column}?",
            "{column}{extreme}的那条记录，{label}是什么？",
        ),
        (
            "Which {label} has the single {extreme} {column}?",
            "单条记录中{column}{extreme}的是哪个{label}？",
        ),
        (
            "Find the record with the {extreme} {column} and tell me its {label}.",
            "找出{column}{extreme}的记录，告诉我它的{label}。",
        ),
    ]
    text = format_wording(
        rng,
        wordings,
        label=_name_column(rng, dataset, dataset.label),
        column=_name_column(rng, dataset, column),
        extreme=rng.choice(EXTREMES[extreme]),
    )
    return _ask_extreme(text, dataset.frame.set_index(dataset.label)[column], extreme)


def ask_top_group(rng: Random, dataset: Dataset) -> Question | None:
    if not dataset.categories:
        return None
    group, column = rng.choice(dataset.categories), rng.choice(dataset.measures)
    statistic = rng.choice(["size", "mean", "sum" if dataset.is_additive else "mean"])
    extreme = "max" if statistic == "size" else rng.choice(list(EXTREMES))
    size_wordings = [
        ("Which {group} has the most {rows}?", "哪个{group}的记录最多？"),
        ("What is the most common {group}?", "出现次数最多的{group}是哪个？"),
    ]
    wordings = [
        (
            "Which {group} has the {extreme} {statistic} {column}?",
            "哪个{group}的{column}{statistic}{extreme}？",
        ),
        (
            "Group by {group}: which one has the {extreme} {statistic} {column}?",
            "按{group}分组，哪一组的{column}{statistic}{extreme}？",
        ),
        (
            "Name the {group} with the {extreme} {statistic} {column}.",
            "请找出{column}{statistic}{extreme}的{group}。",
        ),
    ]
    text = format_wording(
        rng,
        size_wordings if statistic == "size" else wordings,
        rows=dataset.row_noun,
        group=_name_column(rng, dataset, group),
        column=_name_column(rng, dataset, column),
        statistic=rng.choice(STATISTICS.get(statistic, [("", "")])),
        extreme=rng.choice(EXTREMES[extreme]),
    )
    scores = dataset.frame.groupby(group, dropna=False)[column].agg(statistic)
    return _ask_extreme(text, scores, extreme)


def ask_distinct_count(rng: Random, dataset: Dataset) -> Question | None:
    if not dataset.categories:
        return None
    column = rng.choice([*dataset.categories, *dataset.key])
    if dataset.frame[column].hasnans:
        return None  # a missing value may or may not count as a value
    wordings = [
        ("How many different values of {column} are there?", "{column}有多少种不同的取值？"),
        ("Count the distinct {column} values.", "统计{column}去重后的个数。"),
        ("How many unique {column} values appear?", "一共出现了几个不同的{column}？"),
    ]
    text = format_wording(rng, wordings, column=_name_column(rng, dataset, column))
    return Question(text, TableScorer(dataset.frame[column].nunique()))


def ask_lookup(rng: Random, dataset: Dataset) -> Question | None:
    if not dataset.key:
        return None
    row, column = (
        dataset.frame.iloc[rng.randrange(len(dataset.frame))],
        rng.choice(dataset.measures),
    )
    condition, *others = (_build_equality(rng, dataset, key, row[key]) for key in dataset.key)
    for other in others:
        condition = _join_conditions(condition, other)
    if condition.mask.sum() != 1:
        return None
    wordings = [
        ("What is the {column} where {condition}?", "{condition}时，{column}是多少？"),
        ("Look up the {column} of the row whose {condition}.", "查一下{condition}的{column}。"),
        (
            "For the record where {condition}, what's the {column}?",
            "{condition}的那条记录，{column}是多少？",
        ),
    ]
    name = _name_column(rng, dataset, column)
    text = format_wording(rng, wordings, column=name, condition=condition.text)
    return Question(text, TableScorer(float(row[column]), condition.literals))


QUESTION_FAMILIES = {
    "filtered_count": ask_filtered_count,
    "aggregate": ask_aggregate,
    "top_group": ask_top_group,
    "lookup": ask_lookup,
    "filtered_aggregate": ask_filtered_aggregate,
    "two_conditions": ask_two_conditions,
    "top_row": ask_top_row,
    "date_range": ask_date_range,
    "distinct_count": ask_distinct_count,
    "threshold_count": ask_threshold_count,
}
