"""Check that a page has what every page needs: python3 check.py PAGE"""

import sys
from pathlib import Path

NEEDS = {"a doctype": "<!doctype html>", "a title": "<title>", "a viewport": 'name="viewport"', "a script": "<script"}

page = Path(sys.argv[1]).read_text(encoding="utf-8").lower()
missing = [need for need, sign in NEEDS.items() if sign not in page]
if missing:
    sys.exit(f"The page lacks {', '.join(missing)}.")
print(f"{len(NEEDS)} of {len(NEEDS)} checks pass.")
