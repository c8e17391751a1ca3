"""Select, from an assignment's source, the code that students receive."""

import ast
import re
import symtable
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_MAX_LINE_LENGTH = 100
_REGISTRATIONS = {"exercise", "visible", "hidden"}


def build_starter_cells(
    source: str, exercise_names: Sequence[str], starter_code: Mapping[str, str]
) -> dict[str, str]:
    """Return the handout's code by exercise name.

    A code exercise gets the imports and definitions that its signature needs and that no earlier
    cell has, then its starter code, its stub, and the call of its visible checks.

    Args:
        source: The assignment's source.
        exercise_names: The names of the code exercises.
        starter_code: The instructor's starter code, by exercise name.
    """
    statements, lines = ast.parse(source).body, source.split("\n")
    cells, included = dict(starter_code), {"import harness_lab as lab"}
    definitions: dict[str, list[ast.stmt]] = {}  # an exercise, after its `starter` definitions
    commented_sources: dict[ast.stmt, str] = {}
    pending: list[ast.stmt] = []
    for node in (node for node in statements if isinstance(node, Definition)):
        if decorators := [d for d in node.decorator_list if getattr(d, "attr", "") == "starter"]:
            numbers = range(node.decorator_list[0].lineno, (node.end_lineno or 0) + 1)
            own_lines = (lines[n - 1] for n in numbers if n != decorators[0].lineno)
            commented_sources[node] = "\n".join(own_lines)
            node.decorator_list.remove(decorators[0])
            pending.append(node)
        elif node.name in exercise_names:
            definitions[node.name], pending = [*pending, node], []
    for name in exercise_names:
        *provided, definition = definitions.get(name) or ast.parse(f"def {name}(): ...").body
        stub, starter = make_stub(definition, registered=False), starter_code.get(name, "")
        needed = [*find_dependencies([*provided, stub], statements), *provided]
        sources = [commented_sources.get(n) or ast.unparse(n) for n in statements if n in needed]
        parts = [code for code in sources if code not in included]
        included.update(sources)
        has_stub = any(name in get_bound_names(node) for node in ast.parse(starter).body)
        parts += [starter, "" if has_stub else _format_stub(stub), f"hw.check({name})"]
        cells[name] = "\n\n\n".join(filter(None, parts))
    return cells


def _format_stub(stub: ast.stmt) -> str:
    """Return the source of `stub`, with a long parameter list on a line of its own."""
    source = ast.unparse(stub)
    if isinstance(stub, ast.ClassDef) or len(source.partition("\n")[0]) <= _MAX_LINE_LENGTH:
        return source
    parameters = ast.unparse(stub.args)  # type: ignore[attr-defined]
    return source.replace(f"({parameters})", f"(\n    {parameters}\n)", 1)


def make_stub(definition: ast.stmt, registered: bool) -> ast.stmt:
    """Return a copy of an exercise without its solution.

    Args:
        definition: A function or class. A class keeps its fields and its public methods' stubs.
        registered: Whether to keep the `exercise` decorator and the docstring.
    """
    assert isinstance(stub := deepcopy(definition), Definition)
    docstring = stub.body[: registered and ast.get_docstring(stub) is not None]
    if any(map(_find_registrations, stub.decorator_list)):
        stub.decorator_list = [  # a function's other decorators are part of the solution
            decorator
            for decorator in stub.decorator_list
            if (registered if _find_registrations(decorator) else isinstance(stub, ast.ClassDef))
        ]
    body: list[ast.stmt] = ast.parse("raise NotImplementedError").body
    if isinstance(stub, ast.ClassDef):
        body = [
            make_stub(node, registered=True) if isinstance(node, Definition) else node
            for node in stub.body
            if isinstance(node, ast.AnnAssign)
            or (isinstance(node, Definition) and (node.name[0] != "_" or node.name[-2:] == "__"))
        ] or [ast.Pass()]
    stub.body = [*docstring, *body]
    return stub


def find_dependencies(roots: Collection[ast.stmt], statements: list[ast.stmt]) -> list[ast.stmt]:
    """Return the `statements` that `roots` need, directly or not, except exercises and checks."""
    candidates = [node for node in statements if not get_registrations(node)]
    needed = [node for node in candidates if getattr(node, "module", "") == "__future__"]
    while True:
        nodes = [*roots, *needed]
        names = get_global_reads(nodes) | {n for node in nodes for n in _list_quoted_types(node)}
        more = [n for n in candidates if n not in needed and {*get_bound_names(n)} & {*names, "*"}]
        if not more:
            return [node for node in candidates if node in needed]
        needed += more


def _list_quoted_types(node: ast.stmt) -> Iterator[str]:
    """Yield the identifiers in the string annotations below `node`."""
    for child in ast.walk(node):
        if annotation := getattr(child, "annotation", None) or getattr(child, "returns", None):
            strings = (n.value for n in ast.walk(annotation) if isinstance(n, ast.Constant))
            yield from re.findall(r"\w+", " ".join(map(str, strings)))


def get_registrations(node: ast.stmt) -> set[str]:
    """Return which of the decorators `exercise`, `visible` and `hidden` a definition has."""
    decorators = node.decorator_list if isinstance(node, Definition) else []
    return {name for decorator in decorators for name in _find_registrations(decorator)}


def _find_registrations(decorator: ast.expr) -> set[str]:
    return {n.attr for n in ast.walk(decorator) if isinstance(n, ast.Attribute)} & _REGISTRATIONS


def get_bound_names(node: ast.AST) -> Iterator[str]:
    """Yield the global names that a top-level statement binds, and "*" for a star import."""
    if isinstance(node, Definition):
        yield node.name
    elif isinstance(node, ast.alias):
        yield (node.asname or node.name).partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, ast.comprehension | ast.Lambda):
        for child in ast.iter_child_nodes(node):
            yield from get_bound_names(child)


def get_global_reads(nodes: Iterable[ast.stmt]) -> set[str]:
    """Return the global names that `nodes` read. A local of the same name does not count."""
    names, tables = set[str](), list[symtable.SymbolTable]()
    for node in nodes:
        tables.append(symtable.symtable(ast.unparse(node), "<assignment>", "exec"))
    while tables:
        table = tables.pop()
        names |= {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
        tables += table.get_children()
    return names
