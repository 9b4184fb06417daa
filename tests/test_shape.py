"""The shape of the source: who may write to the store, and who may import whom."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import teammates

ROOT = Path(teammates.__file__).parent
TREES = {str(path.relative_to(ROOT)): ast.parse(path.read_text()) for path in ROOT.rglob("*.py")}
MOVED = {"lane", "progress", "outcome"}
WRITE = re.compile(
    r"\btx\.(change|log|post|broadcast|recheck|flush|track_move|to_ring\.\w+|log_entries\.\w+)$"
    r"|\bdb\.(update|insert|delete|write|run\w*|commit)$"
)


def moves_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            names = {node.attr}
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            names = {getattr(node.slice, "value", None)}
        elif isinstance(node, ast.Call) and re.search(r"(\.update|\.write|^Offer)$", ast.unparse(node.func)):
            names = {it.arg for it in node.keywords}
            names |= {getattr(key, "value", None) for it in node.args if isinstance(it, ast.Dict) for key in it.keys}
        else:
            continue
        yield from names & MOVED


def writes_in(tree):
    calls = (ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in calls if WRITE.search(call)]


def test_only_one_module_writes_an_offers_lane_progress_or_outcome():
    writers = {name: found for name, tree in TREES.items() if (found := set(moves_in(tree)))}
    assert writers == {"engine/moves.py": MOVED}


def test_no_query_writes_an_offers_lane_progress_or_outcome():
    text = "\n".join(path.read_text() for path in (ROOT / "store").glob("*.sql"))
    changes = re.findall(r"UPDATE offer\b.*?\bSET (.*?)(?:WHERE|;|-- name)", text, re.S)
    assert changes and [it for it in changes if MOVED & set(re.findall(r"\w+", it))] == []


def test_nothing_outside_the_engine_and_the_store_writes_to_the_store():
    writers = {name: found for name, tree in TREES.items() if (found := writes_in(tree))}
    assert "engine/moves.py" in writers
    assert {name: it for name, it in writers.items() if not name.startswith(("engine/", "store/"))} == {}


def module_of(path):
    return ("teammates." + path.removesuffix(".py").replace("/", ".")).removesuffix(".__init__")


def imports_in(tree, modules):
    """Wherever they stand: also inside a function, or only for the type checker."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            for name in node.names:
                submodule = f"{node.module}.{name.name}"
                yield submodule if submodule in modules else node.module
        elif isinstance(node, ast.Import):
            yield from (name.name for name in node.names)


def test_no_files_import_each_other_in_a_circle():
    modules = {module_of(path): tree for path, tree in TREES.items()}
    graph = {name: set(imports_in(tree, modules)) & modules.keys() for name, tree in modules.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(modules)  # it raises, and names the circle


def test_no_module_is_imported_by_a_string():
    by_string = {"import_module", "resolve_name", "__import__", "run_module"}
    names = {
        path: {getattr(it, "id", getattr(it, "attr", "")) for it in ast.walk(tree)} for path, tree in TREES.items()
    }
    assert [path for path, used in names.items() if used & by_string] == []


def test_only_the_api_and_the_link_reach_the_engine():
    def reaches_it(tree):
        by_attribute = any(isinstance(node, ast.Attribute) and node.attr == "engine" for node in ast.walk(tree))
        return by_attribute or any(name.startswith("teammates.engine") for name in imports_in(tree, ()))

    layers = {path.partition("/")[0] for path, tree in TREES.items() if reaches_it(tree)}
    assert layers == {"api", "engine", "net"}


def test_each_module_opens_with_its_job():
    assert [path for path, tree in TREES.items() if not ast.get_docstring(tree)] == []
