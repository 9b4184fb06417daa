"""The JavaScript end of the pipe."""

import json
import sys
from pathlib import Path

from demo.sandbox import ROOT, harness
from rig.agents import Agent


def test_the_client_against_real_processes(sandbox):
    tests = Path(__file__).with_name("pipe_client.test.mjs")
    done = sandbox.run([harness("node"), "--test", "--test-reporter=tap", tests], env={"PYTHON": sys.executable})
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_mod_fits_the_declarations_that_claude_code_writes(crew, sandbox):
    """`scripts/check-js` knows only our summary of them."""
    Agent(crew, "claude")
    [plugin] = (sandbox.team_home / ".plugins").iterdir()
    config = {
        "extends": str(plugin / ".claude-plugin/types/tsconfig.json"),
        "compilerOptions": {"allowJs": True, "checkJs": True, "lib": ["es2024"], "noUncheckedIndexedAccess": False},
        "include": [str(ROOT / "src/teammates/harnesses/claude/mod.js")],
    }
    (sandbox.root / "tsconfig.json").write_text(json.dumps(config))
    done = sandbox.run([harness("tsc"), "--project", sandbox.root])
    assert done.returncode == 0, done.stdout
