"""Who may write, as the source itself shows."""

import ast
import re
from pathlib import Path

import teammates

ROOT = Path(teammates.__file__).parent
TREES = {str(path.relative_to(ROOT)): ast.parse(path.read_text()) for path in ROOT.rglob("*.py")}
MOVED = {"lane", "progress", "outcome"}
WRITE = re.compile(
    r"\btx\.(change|log|post|announce|recheck|flush|track_move|to_ring\.\w+|events\.\w+)$"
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
