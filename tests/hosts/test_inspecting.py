"""A harness is asked for its version until it has passed, and again when it has changed."""

from teammates.launch.inspecting import inspect_once


def test_a_program_that_has_passed_is_asked_again_only_when_it_changes(tmp_path, monkeypatch):
    asked = tmp_path / "asked"
    program = tmp_path / "pi"
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(version):
        release = tmp_path / version
        release.write_text(f"#!/bin/sh\necho {version} >> {asked}; echo {version}\n")
        release.chmod(0o755)
        program.unlink(missing_ok=True)
        program.symlink_to(release)

    def passes():
        return inspect_once("pi", str(tmp_path)).problem is None

    install("99.0.0")
    assert (passes(), passes()) == (True, True)
    install("0.0.1")
    assert (passes(), passes()) == (False, False)
    assert asked.read_text().split() == ["99.0.0", "0.0.1", "0.0.1"]
