"""Input past a limit is refused by name, under a cap on memory and processor time."""

import pytest

HUGE = "x" * 100_000
CASES = {
    "yes | team tell bo -": "1 MiB",
    "truncate -s 100G big; team tell bo x --attach big": "64 MiB",
    "touch f; team tell bo x $(yes -- '--attach f' | head -5000)": "16 attachments",
    "team tell bo x --attach /dev/zero": "regular",
    f"team join --as {HUGE}": "64 characters",
    f"team join --team {HUGE}": "64 characters",
    f"team tell {HUGE} x": "There is no",
    f"team tell bo x --subject {HUGE}": "500 characters",
    f"team tell bo x --thread {HUGE}": "200 characters",
    f"team join --about {HUGE}": "4,000 characters",
    "team label $(seq 5000)": "32 labels",
    "team ask bo x $(seq -f '--after %016g' 5000)": "64 others",
    "team join --persona /dev/zero": "1 MiB",
    f"team claim '{'{a,b}' * 100}'": "256 alternatives",
    f"team claim {HUGE}": "1,000 characters",
}


@pytest.mark.parametrize("line", CASES, ids=[line[:40] for line in CASES])
def test_a_passed_limit_is_refused_quickly(sandbox, line):
    sandbox.team("join", "--as", "bo")
    done = sandbox.run(["bash", "-c", f"ulimit -v 300000 -t 3; {line}"])
    assert done.returncode == 3 and CASES[line] in done.stderr and len(done.stderr) < 500
    assert [it["name"] for it in sandbox.team("roster")] == ["bo"]
