"""The JavaScript end of the pipe."""

import json
import sys
from pathlib import Path

import pytest

from demo.sandbox import ROOT, alive, harness, until
from rig.agents import Agent


@pytest.mark.parametrize("name", ["pipe_client", "claude_mod"])
def test_the_tests_that_are_written_in_javascript(sandbox, name):
    tests = Path(__file__).with_name(f"{name}.test.mjs")
    done = sandbox.run([harness("node"), "--test", "--test-reporter=tap", tests], env={"PYTHON": sys.executable})
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_mod_fits_the_declarations_that_claude_code_writes(agents, sandbox):
    """`scripts/check-js` knows only our summary of them."""
    Agent(agents, "claude")
    [plugin] = (sandbox.team_home / ".plugins").iterdir()
    config = {
        "extends": str(plugin / ".claude-plugin/types/tsconfig.json"),
        "compilerOptions": {"allowJs": True, "checkJs": True, "lib": ["es2024"], "noUncheckedIndexedAccess": False},
        "include": [str(ROOT / "src/teammates/harnesses/claude/mod.js")],
    }
    (sandbox.root / "tsconfig.json").write_text(json.dumps(config))
    done = sandbox.run([harness("tsc"), "--project", sandbox.root])
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("how", ["/exit", "closing its window"])
def test_no_host_is_started_again_while_claude_code_exits(agents, how):
    """Claude Code closes the pipe before its mod can call `quit`, and a dead host is restarted at once."""
    bo = Agent(agents, "claude")
    agents.becomes("bo", "idle")
    joined = agents.event("online", "bo")  # reserving the name has logged an `offline` already
    if how == "/exit":
        bo.command("/exit")
        until(lambda: not alive(bo.process), "Claude Code to exit")
    else:
        bo.quit()
    assert agents.event("offline", "bo", after=joined.number).detail == "stopped"
    assert sum(event.event == "online" for event in agents.team.events()) == 1
