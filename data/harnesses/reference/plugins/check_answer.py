"""Reject an answer that cannot be correct, using only the task, the files and the model's code."""

import pathlib
import re

FILE_NAME = r"[A-Za-z0-9_./-]*[A-Za-z0-9_]\.(?:txt|md|csv|json|out)\b"
# The words before or after a file name, in its sentence, that ask for the file to be written.
REQUEST_BEFORE = (
    r"(?:\b(?:write|save|put|store|record|output|copy|place|leave|note|report)\b[^,?]*\b(?:to|into|in|as)"
    r"|\b(?:need|want) (?:it|\w+ answer|the result) in|^(?:it|the \w+) goes in(?:to)?"
    r"|^(?:sum|add|total) .* into|^output(?: file)?:"
    r"|(?:^|\band |\bthen |\bplease )(?:create|make|answer in)"
    r"|[寫写存][入到進进至成為为在]|建立|创建)"
    r" ?(?:(?:an?|the) )?(?:new )?(?:file )?(?:(?:called|named) )?[`'\"「]?$"
)
REQUEST_AFTER = r"^[`'\"]? (?:(?:should|must) (?:hold|contain)|for (?:the|your) answer)\b"
NOT_A_REQUEST = (
    r"\b(?:not|never|no|if|who|whom|which|what|where|when|why|how|did|does)\b"
    r"|n['’]t\b|[不別别勿誰谁]"
)


def before_finish(task, answer, action, start_files):
    return (
        check_output_saved(task, start_files)
        or check_single_value(answer)
        or check_answer_grounded(task, answer, action, start_files)
        or check_row_filter(task, action, start_files)
        or check_requested_key(task, action, start_files)
    )


def split_words(text):
    return set(re.findall(r"[^\W_]+", text.lower()))


def find_requested_files(task, start_files):
    """Return the new files that `task` explicitly asks for. A mere mention is not a request."""
    names = []
    for sentence in re.split(r"[.?!;]\s+|[。？！；\n]", task):
        for match in re.finditer(FILE_NAME, sentence):
            name = match.group(0).removeprefix("./")
            before = sentence[: match.start()].lower()
            is_requested = re.search(REQUEST_BEFORE, before) or re.search(
                REQUEST_AFTER, sentence[match.end() :]
            )
            # "Store what you find in a.txt" is a request; "What did Ann put in a.txt" is not.
            clause = re.split(r", |: | and | then |，", before)[-1]
            lead_in = re.split(r"\b(?:write|save|put|store)\b", clause)[0]
            is_question = task.count(f"{sentence}?") and not re.search(r"\byou\b", lead_in)
            exists = any(other == name or other.endswith(f"/{name}") for other in start_files)
            is_excluded = re.search(NOT_A_REQUEST, lead_in) or re.search(r"\bnot \w+ $", before)
            if is_requested and not (exists or is_question or is_excluded):
                names.append(name)
    return names


def check_output_saved(task, start_files):
    names = find_requested_files(task, start_files)
    if names and not any(pathlib.Path(name).exists() for name in names):
        return f"Save the answer to {names[-1]}."
    return None


def check_single_value(answer):
    if not answer.strip() or answer.startswith(("{'", "<")):
        return "The answer must be one value."
    return None


def check_answer_grounded(task, answer, action, start_files):
    """An answer that the code assigns as a literal must occur in the files."""
    file_text = "\n".join([*start_files, *start_files.values()])
    is_literal = re.search(r"(?m)^answer = [\"']?" + re.escape(answer) + r"[\"']?$", action)
    if not file_text or not is_literal or answer.lower() in ("yes", "no", "true", "false"):
        return None
    answer_words, task_words = split_words(answer), split_words(task)
    if not answer_words <= split_words(file_text):
        return f"{answer} is not in the files."
    if answer_words <= task_words and "or" not in task_words and not answer.isdigit():
        return "The answer only repeats the task."
    return None


def check_row_filter(task, action, start_files):
    """A `where` or `after` value must occur in the task, or in another file that the task names."""
    texts = [text for name, text in start_files.items() if name in task and name not in action]
    for value in re.findall(r'(?:where|after)="(?:[^"]*=)?([^"]*)"', action):
        if not split_words(value) <= split_words(" ".join([task, *texts])):
            return f"The task does not mention {value}."
    return None


def check_requested_key(task, action, start_files):
    """If the task names keys or columns of a file, the code must read one of them."""
    task_words = split_words(re.sub(r"\S+\.\w+", "", task))
    for tool, name, key in re.findall(r'(lookup|column)\("([^"]*)", "([^"]*)"', action):
        text = start_files.get(name, "")
        keys = re.findall(r'(?m)^\W*(\w[\w -]*)"? ?[:=]', text)
        if tool == "column" and not keys:
            keys = re.findall(r"\w[\w -]*", text.split("\n")[0])[1:]  # the first column labels rows
        named_keys = [other for other in keys if split_words(other) <= task_words]
        if named_keys and not split_words(key) & task_words:
            return f"The task is about {' and '.join(named_keys)}."
    return None
