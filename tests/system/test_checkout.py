"""The checkout's scripts, pins and workflow suit macOS as well as Linux."""

import re
import tomllib

import pytest
from packaging.requirements import Requirement

from demo.sandbox import ROOT, harness

# What bash 3.2 lacks, and the programs and options that only Linux has.
NOT_ON_MACOS = re.compile(
    r"\b(mapfile|readarray|coproc|declare -[Agn]|local -[An]|wait -n|sed -i |readlink -f|stat -c|date -d|setsid)"
    r"|&>>|\|&|;;?&|\$\{\w+(,|\^|@[A-Z])|\[\[ -v "
)


@pytest.mark.parametrize(
    ("system", "chip"), [("darwin", "x86_64"), ("darwin", "arm64"), ("linux", "x86_64"), ("linux", "aarch64")]
)
def test_each_dependency_has_one_pin_that_it_allows(system, chip):
    def in_force(lines):
        machine = {"sys_platform": system, "platform_machine": chip}
        return [it for it in map(Requirement, lines) if not it.marker or it.marker.evaluate(machine)]

    pins = in_force(line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#"))
    for needed in in_force(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        (version,) = [exact.version for pin in pins if pin.name == needed.name for exact in pin.specifier]
        assert version in needed.specifier, needed


def test_no_shell_script_uses_what_macos_lacks():
    texts = {path.name: path.read_text() for path in (ROOT / "scripts").iterdir() if path.is_file()}
    scripts = {name: text for name, text in texts.items() if text.startswith("#!/usr/bin/env bash")}
    assert "demo" in scripts
    assert [(name, found[0]) for name, text in scripts.items() if (found := NOT_ON_MACOS.search(text))] == []


@pytest.mark.long
def test_the_workflows_are_sound(sandbox):
    workflows = sorted(ROOT.glob(".github/workflows/*.yml"))
    done = sandbox.run([harness("actionlint"), *workflows])
    assert workflows and done.returncode == 0, done.stdout
