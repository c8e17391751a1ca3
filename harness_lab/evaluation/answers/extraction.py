"""Extracting one answer from a reply. `docs/tasks.md` states the rule.

The functions take text from `strip_markup`. They never see the expected answer, and they return
None if the reply is ambiguous, hedged or negated.
"""

import re
from collections.abc import Callable

from harness_lab.evaluation.answers.markup import normalize_text
from harness_lab.evaluation.answers.quantities import QUANTITY_PATTERN, Quantity, parse_quantity

MAX_SENTENCE_CHARS = 1000


def _compile_words(english: str, other: str = "(?!)") -> re.Pattern[str]:
    """Match `english` as whole words in any case, or `other` anywhere."""
    return re.compile(rf"(?<![a-z])(?:{english})(?![a-z])|{other}", re.IGNORECASE)


_MARKER = re.compile(
    r"(?:\banswer(?: is\b| would be\b| will be\b| ?[:=])|(?:答案"
    r"|答)(?:就|應該|应该)?[是為为:選选]|我[選选]"
    r"|^#### (?=[-$]?[0-9][^ ]*$))[: ]*|(?=\\boxed\{)",
    re.IGNORECASE,
)
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}")
_FINAL = _compile_words("final answer", "最[終终後后]的?答案")
_SENTENCE_END = re.compile(
    r"(?<=。)|(?<=[!?])(?= [A-Z]|[一-鿿])"
    r"|(?<=\.)(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Mt|Jr|No)\.)(?<!\bMrs\.)(?<!^[0-9]\.) (?=[A-Z])"
    r"|(?<=\.) (?=(?:The|This|That|It|Because|Option|I) )"
)
_NEGATION = _compile_words(
    r"not|no|never|neither|nor|none|cannot|[a-z]+n't|isnt|wrong|incorrect|false|untrue|except"
    r"|excluding|(?:anything|everything|all) but|(?:other|rather) than|instead of|unlikely|doubt"
    r"|impossible|mistaken?|rules? out|ruled out",
    r"[不沒没非錯错否≠]|!=|\\neq?\b|[無无]法|除了|未必|排除|~~",
)
_HEDGE = _compile_words(
    r"maybe|perhaps|possibly|probably|likely|might|(?:may|could|can) (?:also )?be|guess|unsure"
    r"|uncertain|unclear|(?:not|n't) (?:sure|certain|know|really|quite)|unless|depend(?:s|ing)"
    r"|suppose|whether|roughly|approximately(?= ?[).]|$)|some (?:say|think)|unknown|possibilities"
    r"|not possible",
    "可能|也[許许]|或[許许]|大概|不[確确]定|不知道|好像|似乎|[嗎吗]",
)
_ALTERNATIVE = _compile_words("or|either|versus|vs|otherwise", r"或|[還还]是|\?")
_RETRACTION = re.compile(
    r"^\W*(?:(?:or|no|not|nope|wait|actually|but|however|alternatively|correction|sorry|oops|wrong"
    r"|incorrect|false|just kidding|scratch that|i mean)\b"
    r"|[不或但錯错]|[還还]是|等等|其[實实]|更正)"
    r"|\b(?:that|this|it|which|answer)(?:'s| is| was) ?(?:wrong|incorrect|false|not|n't)\b"
    r"|[這这那]是?[不錯错]",
    re.IGNORECASE,
)
_EXPLANATION = re.compile(
    r"(?<=\S)[ ,(]+(?:because|since)\b.*|(?<=\S),?因[為为].*| \([0-9 ]+[-+*/×].*\)"
)
_REJECTED_AFTER = re.compile(r"(?:, ?(?:and )?| and | \()not ([^,]+?)\)?\.?$|,而?不是([^,]+)$")
_REJECTED_BEFORE = re.compile(r"\bnot ([^,]+?),? but |不是([^,]+),而?(?=是)")
_INFERENCE = _compile_words("so|therefore|thus|hence|then|leaving", "所以|因此")
_COPULA = re.compile(
    r"(?:(?<!\bthat)(?<!\bwhich)(?<!\b[Ww]ho)(?<!\b[Ww]hat) (?:is|are|was|were)|\b[Ii]t's):? "
    r"|(?<![但可於于總总])是:?|(?<![因認认作以成])[為为]:?"
)
_RESULT_SIGN = _compile_words(
    "is|are|was|were|be|equals?|gives|makes|leaves|gets?|has|have", "[=是為为得有共剩]|等[於于]|: "
)
_FILE_NAME = re.compile(r"\b[a-z][\w-]*\.[a-z]{2,5}\b")  # its digits are not a number
_CLAUSE_END = re.compile(r"(?<![0-9]),|,(?![0-9])|;| and | but | while ")
_SUBORDINATE_CLAUSE = re.compile(
    r" ?(?:after|since|because|with|for|in|on|at|by|when|if"
    r"|given|as|[a-z]+ing)\b|因[為为]|.*[後后]$"
)
# Text next to a number that makes it part of another value, a bound or an approximation.
_MODIFIER_BEFORE = re.compile(
    r"(?:[a-z_.,@]\(?|[a-z]\{|[-+×÷/^√∛<>≤≥≈~±—第][ ({]*|\w ?\* ?|[<>]= ?|\\[a-z]+[ {]*|分之"
    r"|\b(?:about|around|approx\.?|approximately|roughly|nearly|almost|circa|over|under|above|below"
    r"|than|least|most|between|(?:up|close) to|half|twice|double|triple|times|plus|sqrt|point"
    r"|log|ln|sin|cos|tan|one(?: to| in| out of)?|(?:hundred|thousand|million) and"
    r"|(?:half|third|quarter|root|square|cube|multiple|factor"
    r"|power|log|tens|[a-z]+(?:red|and|ion)s)"
    r" of) |(?:[約约近]|[負负]的|超[過过]|至[少多]|最[少多]"
    r"|[大小多少高低][於于]|[幾几數数])[是為为有]? ?)$"
)
_MODIFIER_AFTER = re.compile(
    r"(?!(?:[kmc]?[gl]|[kmc]m|lbs?|oz|ft|mph|m?s|h|min"
    r"|[kmgt]b)\b)[a-z_]|\.\.|[.,:][0-9a-z]|-(?![a-z]{3})|-ish| [ap]\.?m\b"
    r"| ?(?:[+×÷^√π<>±~‰]|/(?! ?[a-z])|\* ?\w|- |\\[a-z]"
    r"|[十百千萬万億亿兆成折打半多幾几餘余](?![克米瓦卡])"
    r"|分之|的?[平立]方(?![公米厘])|.{0,3}(?:以[上下內内]|左右|上下|[多半]$))"
    r"| (?:[kb]|mn|mil|grand|lakhs?|crores?|[a-z]+illions?"
    r"|(?:hundred|thousand|dozen)(?:th)?s?|pi|plus"
    r"|minus|squared|cubed|factorial|(?:to|over|out of) one"
    r"|halves|thirds?|quarters? of|(?:four|fif|six|eigh|ten)ths?|ish"
    r"|(?:[a-z]+ )?(?:and an? (?:half|quarter|third)|below zero"
    r"|at (?:least|most)|and (?:up|above)))\b"
)


def extract_text(reply: str) -> str | None:
    """Return the text after the answer marker, or after the last sentence's first "is"."""
    answers = {_read_text(*statement) for statement in _find_statements(reply, _COPULA.search)}
    return answers.pop() if len(answers) == 1 else None


def extract_quantity(reply: str, question: str) -> tuple[Quantity, str] | None:
    """Return the number that the reply concludes with, and the text that follows it."""
    statements = _find_statements(reply, lambda sentence: _find_numbers(sentence.casefold()))
    results = [_read_quantity(*statement, question.casefold()) for statement in statements]
    values = {result and result[0].value for result in results}
    return results[-1] if len(values) == 1 else None


def extract_yes_or_no(reply: str) -> str | None:
    """Return the first word of a reply such as "No, it is even."."""
    match = re.match(r"(?is)(yes|no|true|false|是|否|不是)的?[,.!。\n](.*)", reply)
    if not match or _HEDGE.search(match[2]) or _ALTERNATIVE.search(match[2]):
        return None
    is_contradicted = re.search(r"(?i)\b(?:yes|no|true|false|wait|actually|but)\b|但", match[2])
    return None if is_contradicted or _MARKER.search(match[2]) else match[1].casefold()


def _find_statements(reply: str, has_answer: Callable[[str], object]) -> list[tuple[str, str]]:
    """Return the sentences that give the answer, each split into its lead-in and its content.

    These are the sentences with an answer marker, or else the last that satisfies `has_answer`.
    """
    sentences = _split_sentences(reply)
    if any(len(sentence) > MAX_SENTENCE_CHARS for sentence in sentences):
        return []
    indices = [index for index, sentence in enumerate(sentences) if _MARKER.search(sentence)]
    indices = [index for index in indices if _FINAL.search(sentences[index])] or indices
    if not indices:
        indices = [index for index, sentence in enumerate(sentences) if has_answer(sentence)]
        # "It is 7. It is 5." gives two answers.
        templates = [
            re.sub(r"[0-9]+|(?<=[ 是])[A-Z]\w*|\.$", "", sentences[i]) for i in indices[-2:]
        ]
        indices = indices[-2:] if len(set(templates)) == 1 else indices[-1:]
    if not indices or any(
        _HEDGE.search(sentence) or _RETRACTION.search(sentence)
        for sentence in sentences[indices[-1] + 1 :]
    ):
        return []
    return [_split_at_marker(sentences[index]) for index in indices]


def _split_sentences(reply: str) -> list[str]:
    """Split at line and sentence ends. Consecutive short lines are joined, as one list."""
    lines: list[str] = []
    follows_item = False
    for line in filter(None, (" ".join(line.split()) for line in reply.splitlines())):
        is_item = (
            len(line) <= 80
            and len(line.split()) <= 4
            and not re.search(r"=|:$|[^\W\d].*[.。!]$", line)
        )
        if lines and re.search(r"(?:[:,]|\bis|\bnot|是)$", lines[-1][-5:]):
            lines[-1] += f" {line}"
        elif is_item and follows_item and not _MARKER.search(line):
            lines[-1] += f", {line}"
        else:
            lines.append(line)
        follows_item = is_item
    return [part.strip() for line in lines for part in _SENTENCE_END.split(line) if part.strip()]


def _split_at_marker(sentence: str) -> tuple[str, str]:
    if box := _BOXED.search(sentence):
        before, after = sentence[: box.start()], sentence[box.end() :]
        is_whole_answer = len(set(_BOXED.findall(sentence))) == 1 and not (
            _MODIFIER_BEFORE.search(before) or _MODIFIER_AFTER.match(after)
        )
        return f"{before} {after}", box[1] if is_whole_answer else ""
    marker = _MARKER.search(sentence)
    return (sentence[: marker.end()], sentence[marker.end() :]) if marker else ("", sentence)


def _isolate_claim(lead_in: str, content: str) -> str | None:
    """Return `content` without its explanation or a rejected value, as in "7, not 5"."""
    if is_doubtful(_INFERENCE.split(lead_in)[-1]) or _HEDGE.search(lead_in):
        return None
    if re.search(r"(?i)\bif (?:the |my )?answer|^如果答案", lead_in):
        return None
    for pattern in (_EXPLANATION, _REJECTED_AFTER, _REJECTED_BEFORE):
        if match := pattern.search(content):
            content = content[: match.start()] + content[match.end() :]
            rejected = normalize_text("".join(match.groups("")))
            is_contradictory = rejected and rejected in re.split(r"[ 是]", normalize_text(content))
            if is_contradictory or _HEDGE.search(match[0]) or _ALTERNATIVE.search(match[0]):
                return None
    return content


def is_doubtful(text: str) -> bool:
    return any(pattern.search(text) for pattern in (_NEGATION, _HEDGE, _ALTERNATIVE))


def _read_text(lead_in: str, content: str) -> str | None:
    # Doubt in the extracted text needs no check: "not Oslo" does not equal "Oslo".
    if (claim := _isolate_claim(lead_in, content)) is None:
        return None
    if lead_in:
        return normalize_text(claim)
    if subject := re.fullmatch(r"(.+) is the (?:correct |right )?answer\.?", claim):
        return normalize_text(subject[1])
    copula = _COPULA.search(claim)
    if not copula or is_doubtful(claim[: copula.end()]) or re.match(r"(?i)if\b|如果", claim):
        return None
    return normalize_text(claim[copula.end() :])


def _read_quantity(lead_in: str, content: str, question: str) -> tuple[Quantity, str] | None:
    if (claim := _isolate_claim(lead_in, content)) is None or _HEDGE.search(claim):
        return None
    if _ALTERNATIVE.search(claim) or re.match(r"(?i)(?:if\b|如果)(?!.*(?:,|then))", claim):
        return None
    if re.search(r"[0-9] M\b", claim):  # millions; case folding would make it metres
        return None
    claim = normalize_text(claim)
    parts = [claim] if lead_in else _INFERENCE.split(claim)
    conclusion = "".join(parts[max(_index_numbered_parts(parts), default=0) :])
    if _NEGATION.search(conclusion) or not (located := _locate_number(conclusion, question)):
        return None
    text, match = located
    before, after = text[: match.start()], text[match.end() :]
    if _MODIFIER_BEFORE.search(before) or _MODIFIER_AFTER.match(after):
        return None
    if match["currency"] and re.match(r" m\b", after):  # $5 m: millions, not metres
        return None
    if match[0].isalpha() and re.search(r"(?![是為为有共剩下於于得了要])\w$", before):  # 星期五
        return None
    quantity = parse_quantity(match)
    return quantity and (quantity, after)


def _locate_number(sentence: str, question: str) -> tuple[str, re.Match[str]] | None:
    """Return the only number in the result of the last clause, with the text that it indexes."""
    clauses = _CLAUSE_END.split(sentence)
    if not (indices := _index_numbered_parts(clauses)):
        return None
    clause = clauses[indices[-1]]
    numbers = [
        match
        for match in _find_numbers(clause)
        if not (  # "$64 for 16 glasses" repeats 16 from the question
            re.search(r"\w \b(?:for|in|after|during|the|all|every) $", clause[: match.start()])
            and re.search(rf"(?<![\w.]){re.escape(match[0])}(?!\w)", question)
            and re.match(" [a-z]", clause[match.end() :])
        )
    ]
    if not numbers:
        return None
    is_computed = len(numbers) > 1
    if is_computed:
        between = clause[numbers[-2].end() : numbers[-1].start()]
        if not _RESULT_SIGN.search(between):
            return None
    elif (
        not all(_SUBORDINATE_CLAUSE.match(clauses[index]) for index in indices[:-1])
        or len(indices) > 1
        and not re.search(r"[^\W\d]", clause[: numbers[0].start()])
    ):
        return None
    start = sentence.rindex(clause)
    match = QUANTITY_PATTERN.match(sentence, start + numbers[-1].start())
    return match and (sentence, match)


def _index_numbered_parts(parts: list[str]) -> list[int]:
    return [index for index, part in enumerate(parts) if _find_numbers(part)]


def _find_numbers(text: str) -> list[re.Match[str]]:
    """Return the numbers in `text`. "One" and 一 are also articles, so they count only alone."""
    return [
        match
        for match in QUANTITY_PATTERN.finditer(
            _FILE_NAME.sub(lambda name: "_" * len(name[0]), text)
        )
        if match[0] not in ("one", "一")
        or re.fullmatch(r"(?:.*(?:\bis |[是為为:] ?))?(?:one|一[個个]?)\W*", text)
    ]
