"""Run each part of the bench in a process of its own, print its rows, and keep them in artifacts/bench.jsonl."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
RESULTS = HERE.parent / "artifacts" / "bench.jsonl"
PARTS = sorted(path.stem for path in HERE.glob("*.py") if "\ndef run(report" in path.read_text())


def report(name, value, unit, target="", met=None):
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"  {name:<66} {value:>10,.{0 if value >= 100 else 2}f} {unit:<10} {target:<22} {verdict}", flush=True)
    RESULTS.parent.mkdir(exist_ok=True)
    with RESULTS.open("a") as file:
        print(json.dumps({"name": name, "value": value, "unit": unit, "target": target, "met": met}), file=file)


def main(parts):
    if unknown := set(parts) - set(PARTS):
        sys.exit(f"There is no part {', '.join(unknown)}. The parts: {', '.join(PARTS)}.")
    if len(parts) == 1:
        print(parts[0], flush=True)
        importlib.import_module(parts[0]).run(report)
    elif failed := [part for part in parts or PARTS if subprocess.run([sys.executable, __file__, part]).returncode]:
        sys.exit(f"These parts failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
