"""A `Scene` plays an end-to-end scenario in real terminals, and leaves a record of it under artifacts/."""

import json
import re
import shutil
import time

from demo.sandbox import artifact_folder
from rig.picture import draw

WARNING = "These artifacts may contain prompts, code, paths and message bodies. Review and redact them before sharing."


class Scene:
    def __init__(self, name, agents):
        self.name = name
        self.agents = agents
        self.folder = artifact_folder(f"e2e-{name}")
        self.started = time.strftime("%Y-%m-%dT%H:%M:%S%z")
        self._terminals = {}
        self._typed = []
        self._actions = []
        self._assertions = []
        self._steps = 0

    def start(self, name, *args, **options):
        pi = self.agents.tui(name, *args, **{"columns": 120, "rows": 50} | options)
        self._terminals[pi] = name if name not in self._terminals.values() else f"{name}-{len(self._terminals)}"
        self._actions.append(f"start {self._terminals[pi]} {' '.join(args)}")
        return pi

    def enter(self, pi, line):
        self._typed.append(line)
        self._actions.append(f"{self._terminals[pi]}> {line}")
        pi.prompt(line)

    def sees(self, pi, wanted):
        """Wait for text on a screen. It may not be anything that was typed, which the screen would show anyway."""
        pattern = re.compile(re.escape(wanted)) if isinstance(wanted, str) else wanted
        assert not any(pattern.search(line) for line in self._typed), f"{wanted!r} could be met by prompt text"
        self._assertions.append(f"FAIL {self._terminals[pi]} shows {wanted}")
        found = pi.wait(pattern)
        self._assertions[-1] = f"ok   {self._terminals[pi]} shows {found[0]!r}"
        return found

    def check(self, what, actual, expected):
        self._assertions.append(f"{'ok  ' if actual == expected else 'FAIL'} {what}: {actual!r}")
        assert actual == expected, what

    def step(self, label):
        """Save every terminal's screen, as text and as a picture."""
        self._steps += 1
        self._actions.append(f"step {self._steps}: {label}")
        for pi, name in self._terminals.items():
            stem = f"step-{self._steps:02}-{label.replace(' ', '-')}-{name}"
            (self.folder / f"{stem}.log").write_text(pi.screen())
            pi.picture(self.folder / f"{stem}.png")

    def close(self):
        self.step("end")
        folder = self.folder
        sandbox = self.agents.sandbox
        team = ("--team", self.agents.name)
        for pi, name in self._terminals.items():
            shutil.copy(pi.raw_log, folder / f"{name}.raw.ansi")
        (folder / "orchestrator.log").write_text("\n".join(self._actions) + "\n")
        (folder / "assertions.log").write_text("\n".join(self._assertions) + "\n")
        draw("\n".join(self._assertions), 140).save(folder / "assertions.png")
        (folder / "events.jsonl").write_text(sandbox.run(["team", "events", *team]).stdout)
        for form in ("json", "md"):
            done = sandbox.run(["team", "export", *team, "--format", form, "-o", folder / f"transcript.{form}"])
            assert done.returncode == 0, done.stderr
        (folder / "README.txt").write_text(WARNING + "\n")
        manifest = {"scenario": self.name, "started": self.started, "model": "scripted", "warning": WARNING}
        manifest |= {"root": self.agents.team.root, "files": sorted(path.name for path in folder.iterdir())}
        (folder / "manifest.json").write_text(json.dumps(manifest, indent=2))
