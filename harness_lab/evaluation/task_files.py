"""Reading a user's tasks from JSON Lines, JSON, delimited text or an .xlsx workbook."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from harness_lab.agent.task import Task
from harness_lab.environments.base import normalize_path
from harness_lab.errors import InvalidInputError
from harness_lab.evaluation.scorers import Expect
from harness_lab.files import read_utf8
from harness_lab.models.base import Json
from harness_lab.numerals import parse_number
from harness_lab.tables import UTF8_REMEDY, Table, parse_table

MAX_TASKS = 100_000
MAX_FILE_BYTES = 100_000_000
TASK_FIELDS = ("question", "answer", "files", "output", "family")
CONTEXT_FIELDS = ("context", "body", "passage", "story", "background", "instruction")
# A field is metadata if its name begins with an underscore or "#", or ends in one of these words.
METADATA_FIELD = re.compile(
    r"^[_#]|^unnamed: |(?:^|[ _.-])(?:q?id|uid|uuid|idx|index|no|row|version|split|dataset|source"
    r"|url|license|meta|metadata|type|kind|category|categorie|subject|topic|domain|tag|level|grade"
    r"|difficulty|point|score|weight|week|chapter|language|lang|author|by|at|date|timestamp|created"
    r"|updated|status|note|comment|remark|solution|explanation|rationale|reasoning|equation|formula"
    r"|[編编序][號号]|[備备][註注]|[難难]度|[類类][別别]|[來来]源|解析)s?\.?$"
)
Records = Iterator[tuple[int, Any]]  # each record with the line on which it starts


def read_task_file(path: Path, need_answers: bool = True) -> list[Task]:
    """Return the tasks in `path`. `docs/tasks.md` describes the formats and fields.

    Args:
        path: The task file.
        need_answers: Whether a task without an answer is an error.
    """
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InvalidInputError(f"{path.name} is over {MAX_FILE_BYTES // 10**6} MB; split it.")
    suffix = path.suffix.lower()
    content = path.read_bytes() if suffix == ".xlsx" else read_utf8(path, path.name, UTF8_REMEDY)
    try:
        if isinstance(content, str) and (
            suffix in (".jsonl", ".json") or content.lstrip().startswith("{")
        ):
            records = _iter_json_records(content)
        else:
            columns = ("question", "answer") if need_answers else ("question",)
            records = _iter_table_records(
                parse_table(content, columns, pad_short_rows=True), suffix
            )
        tasks = _build_tasks(records, path.stem, need_answers)
    except InvalidInputError as error:
        raise InvalidInputError(f"{path.name}, {error}") from error
    if not tasks:
        raise InvalidInputError(f"{path.name} has no tasks; add one with a question and an answer.")
    return tasks


def _build_tasks(records: Records, stem: str, need_answers: bool) -> list[Task]:
    tasks = []
    for number, (line, record) in enumerate(records, 1):
        try:
            if number > MAX_TASKS:
                raise InvalidInputError(f"the limit is {MAX_TASKS:,} tasks; split the file.")
            tasks.append(_build_task(record, f"{stem}/{number}", stem, need_answers))
        except InvalidInputError as error:
            raise InvalidInputError(f"line {line}: {error}") from error
    return tasks


def _build_task(record: object, task_id: str, default_family: str, need_answer: bool) -> Task:
    if not isinstance(record, dict):
        raise InvalidInputError(
            'a task is an object; write it as {"question": ..., "answer": ...}.'
        )
    fields = _build_unique_dict((key.strip().casefold(), value) for key, value in record.items())
    question = _get_text(fields, "question", required=True)
    answer = _get_text(fields, "answer", required=need_answer)
    _reject_unknown_fields(record)
    if final_answer := re.search(r"(?:^|\s)#### +(\S.*)\Z", answer):  # GSM8K's format
        answer = final_answer[1]
    files = fields.get("files") or {}
    if not isinstance(files, dict) or not all(isinstance(text, str) for text in files.values()):
        raise InvalidInputError(
            '"files" must map names to text; use JSON Lines, like {"a.txt": "hello"}.'
        )
    files = {
        name: text.removeprefix("\ufeff").replace("\r\n", "\n") for name, text in files.items()
    }
    output = normalize_path(name) if (name := _get_text(fields, "output")) else None
    if output and not _requests_output(question, output):
        question += f" Write the answer to {output}."
    context = [
        text for name in fields if name in CONTEXT_FIELDS and (text := _get_text(fields, name))
    ]
    scorer = Expect(answer, output) if answer else None
    family = str(fields.get("family") or default_family)
    return Task("\n\n".join([*context, question]), files, scorer, task_id, family)


def _reject_unknown_fields(record: Json) -> None:
    """An unknown field could be needed to answer, or could reveal the answer, so it is an error."""
    for key, value in record.items():
        name = key.strip().casefold()
        if name in TASK_FIELDS or name in CONTEXT_FIELDS or value in (None, "", [], {}):
            continue
        if not METADATA_FIELD.search(re.sub("(?<=[a-z])(?=[A-Z])", "_", key.strip()).casefold()):
            raise InvalidInputError(
                f'the field "{key}" would not reach the solver; move it into "question" or '
                f'"context", or rename it "_{key}" to ignore it.'
            )


def _requests_output(question: str, output: str) -> bool:
    """Return whether `question` has the whole path `output`, and a verb that asks to write."""
    whole_path = rf"(?<![\w./-])(?:\./)?{re.escape(output)}(?![\w/-]|\.\w)"
    verb = r"(?i)\b(?:write|save|put|store|create|record|hold|answer in)\b|[寫写存]"
    return "." in output and all(re.search(p, question, re.ASCII) for p in (whole_path, verb))


def _build_unique_dict(pairs: Iterable[tuple[str, object]]) -> Json:
    result: Json = {}
    for key, value in pairs:
        if key in result:
            raise InvalidInputError(f'"{key}" is given twice; keep one.')
        result[key] = value
    return result


def _get_text(fields: Json, key: str, required: bool = False) -> str:
    value = fields.get(key)
    if isinstance(value, list | dict):
        raise InvalidInputError(f'"{key}" has several values; give one string or one number.')
    if not (text := "" if value is None else str(value).strip()) and required:
        raise InvalidInputError(f'"{key}" is missing or empty; fill it in, or remove the task.')
    return text


def _iter_json_records(text: str) -> Records:
    """Decode consecutive JSON values, so that a list and multi-line objects are read too."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, object_pairs_hook=_build_unique_dict)
    value_start, index, line = re.compile(r"[^\s,\ufeff]"), 0, 1
    while match := value_start.search(text, index):
        line += text.count("\n", index, match.start())
        try:
            value, index = decoder.raw_decode(text, match.start())
            json.dumps(value, ensure_ascii=False).encode()  # raises on a lone surrogate
        except InvalidInputError as error:
            raise InvalidInputError(f"line {line}: {error}") from error
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(
                f"line {line}: this is not valid JSON ({getattr(error, 'msg', 'bad text')}); "
                "write one object per line, with straight double quotes, and save it as UTF-8."
            ) from error
        for record in value if isinstance(value, list) else [value]:
            yield line, record
        line += text.count("\n", match.start(), index)


def _iter_table_records(table: Table, suffix: str) -> Records:
    if table.delimiter == "," and suffix != ".xlsx":
        _reject_split_numbers(table)
    for line, record in table.iter_records():
        if table.delimiter == ";" and record.get("answer"):
            record["answer"] = _convert_decimal_comma(record["answer"], line)
        yield line, record


def _reject_split_numbers(table: Table) -> None:
    """Reject an unquoted `1,000` whose second half fills an optional column after its own."""
    names = [name.casefold() for name in table.column_names]
    for index, (name, next_name) in enumerate(pairwise(names)):
        if name != "answer" or next_name in ("id", "question"):
            continue
        pairs = [(row.line, ",".join(row.cells[index : index + 2])) for row in table.rows]
        split_number = re.compile(r" ?-?[$€£]?[1-9][0-9]{0,2},[0-9]{3}(?:\.[0-9]+)? ?")
        suspects = [(line, text) for line, text in pairs if split_number.fullmatch(text)]
        others = [text for _, text in pairs if not split_number.fullmatch(text)]
        is_numeric_column = others and all(re.search(r", ?[0-9.]+ ?$", text) for text in others)
        for line, text in suspects:
            if not is_numeric_column or ",0" in text:
                raise InvalidInputError(
                    f"line {line}: {text.strip()} could be one answer, or an answer and "
                    f'"{next_name}"; put double quotes around the number, or make the answer '
                    "the last column."
                )


def _convert_decimal_comma(answer: str, line: int) -> str:
    """A spreadsheet that separates cells with semicolons writes 3,5 for 3.5."""
    if not re.fullmatch(r"[-−]?[0-9][0-9., \xa0]*%?", answer) or not re.search("[.,]", answer):
        return answer
    try:
        number = parse_number(answer)
    except InvalidInputError as error:
        raise InvalidInputError(f"line {line}: {error}") from error
    if number is None or "," not in answer:
        return answer
    return f"{number:f}" + "%" * answer.endswith("%")
