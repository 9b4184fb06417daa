"""The package as users install it, outside the checkout."""

import os
import subprocess
import sys
import zipfile

from demo.sandbox import ROOT, harness


def test_it_installs_from_a_wheel_and_from_a_git_url(sandbox, outside):
    def uv(*words):
        argv = [harness("uv"), "--quiet", *map(str, words)]
        outside.submit(subprocess.run, argv, cwd=sandbox.root, check=True, env=os.environ).result()

    uv("build", "--wheel", "--out-dir", "dist", ROOT)
    (wheel,) = (sandbox.root / "dist").glob("*.whl")
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT / "src", text=True).splitlines()
    assert set(tracked) <= set(zipfile.ZipFile(wheel).namelist())

    for name, source in (("wheel", wheel), ("git", f"git+{ROOT.as_uri()}")):
        uv("venv", "--python", sys.executable, name)
        uv("pip", "install", "--python", name, "--constraint", ROOT / "constraints.txt", source)
        team = [sandbox.root / name / "bin/team", "--team", name]
        for words in (
            ["join", "--as", "bo"],
            ["ask", "bo", "installed?"],
            ["setup", "pi"],
            ["export", "--format", "html"],
        ):
            assert sandbox.run([*team, *words]).returncode == 0
        assert "| installed?" in sandbox.run([*team, "recv", "--as", "bo"]).stdout
        installed = [path.read_text() for path in (sandbox.home / ".pi").rglob("*") if path.is_file()]
        assert any(str(sandbox.root / name) in text for text in installed)
        assert not any(str(ROOT) in text for text in installed)
