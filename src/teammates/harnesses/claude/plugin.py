"""This module gathers the files of the plugin, of which Claude Code always gets a copy, since it writes there."""

import json
from pathlib import Path

_HOST = Path(__file__).parents[2] / "host"
_MANIFEST = {"name": "team", "description": "Makes this agent a teammate.", "types": "./state.d.ts"}


def files() -> dict[str, str]:
    """Their texts by their paths, among which the mod's relative imports hold."""
    return {
        ".claude-plugin/plugin.json": json.dumps(_MANIFEST),
        "state.d.ts": Path(__file__).with_name("state.d.ts").read_text("utf-8"),
        "hooks/hooks.json": json.dumps({"modules": ["./claude/mod.js"]}),
        **{f"hooks/claude/{path.name}": path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("*.js"))},
        "host/pipe.js": (_HOST / "pipe.js").read_text("utf-8"),
        "host/runs.js": (_HOST / "runs.js").read_text("utf-8"),
    }
