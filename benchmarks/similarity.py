"""Time the similarity report on a synthetic class, and count the planted copies that it finds.

    python benchmarks/similarity.py [--count 1000]

Each answer to hw1 is a random sample of statements from the standard library, so independent
submissions are unrelated. One student in twenty copies another and renames every variable. Only
the report is timed: reading the answers, comparing them, and rendering both files.
"""

import argparse
import ast
import csv
import io
import sysconfig
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from harness_lab.grading.assignment import homework
from harness_lab.grading.ledger import open_ledger
from harness_lab.grading.marking import Scheme
from harness_lab.grading.results import ClassResults
from harness_lab.grading.similarity import render_similarity_reports
from harness_lab.grading.submissions import open_download

STATEMENTS_PER_ANSWER = 8


def load_statements() -> list[str]:
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-h]*.py"))
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_bytes())))
    sources = (ast.unparse(node) for node in nodes if isinstance(node, ast.Assign | ast.For))
    return sorted({source for source in sources if 30 < len(source) < 200})


def rename_variables(source: str) -> str:
    tree = ast.parse(source)
    for function in tree.body:
        names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
        assigned = sorted({node.id for node in names if isinstance(node.ctx, ast.Store)})
        for node in (node for node in names if node.id in assigned):
            node.id = f"value_{assigned.index(node.id)}"
    return ast.unparse(tree)


def write_class(directory: Path, count: int) -> set[tuple[str, str]]:
    """Write `count` submissions, and return the pairs of original and copy."""
    rng, statements, pairs, source = Random(0), load_statements(), set(), ""
    for index in range(count):
        if index % 20 == 1:
            source = rename_variables(source)
            pairs.add((f"s{index - 1:05}", f"s{index:05}"))
        else:
            source = "\n\n".join(
                "\n".join(
                    [f"def {name}():", *rng.sample(statements, STATEMENTS_PER_ANSWER)]
                ).replace("\n", "\n    ")
                for name in homework("hw1").exercises
            )
        (directory / f"s{index:05}.py").write_text(source, encoding="utf-8")
    return pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    count = parser.parse_args().count
    with TemporaryDirectory() as name:
        (source := Path(name, "submissions")).mkdir()
        planted = write_class(source, count)
        scheme = Scheme(homework("hw1").source, "seed")
        with open_download(source) as uploads, open_ledger(Path(name), scheme) as ledger:
            for upload in uploads:
                ledger.add_upload(upload, str(source))
            start = time.perf_counter()
            reports = dict(render_similarity_reports(ClassResults(ledger, Path(name)), ledger))
            seconds = time.perf_counter() - start
    _, *rows = csv.reader(io.StringIO(reports["similarity.csv"]))
    reported = {(row[0], row[1]) for row in rows}
    print(
        f"{count} submissions in {seconds:.1f} s: {len(planted & reported)} of {len(planted)} "
        f"planted copies found, and {len(reported - planted)} other pairs."
    )


if __name__ == "__main__":
    main()
