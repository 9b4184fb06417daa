import json
import os
import subprocess
import tracemalloc

import pytest
from markdown_it import MarkdownIt

from teammates import cli
from teammates.text.escaping import visible
from views import scenes


def export(sandbox, *words, status=0):
    done = sandbox.run(["team", "export", *words])
    assert done.returncode == status, done.stderr
    return done


def test_json_is_the_history_and_the_warning_stays_out_of_it(sandbox):
    with scenes.forex(sandbox.team_home).team:
        done = export(sandbox, "--format", "json")
        assert json.loads(done.stdout) == sandbox.team("history") == sandbox.team("export")
        assert len(json.loads(done.stdout)) == 16
        assert "before sharing" in done.stderr


def test_a_team_that_does_not_exist_exports_as_empty(sandbox):
    assert sandbox.team("export") == []
    assert "0 messages" in export(sandbox, "--format", "html").stdout
    assert not sandbox.team_home.exists()


@pytest.mark.parametrize(("name", "start"), [("a.html", "<!doctype"), ("a.JSON", "["), ("a.txt", "# Team")])
def test_the_files_ending_chooses_the_format_and_only_its_owner_may_read_it(sandbox, scene, name, start):
    scene.script("ana").tell("human", "héllo 世界")
    export(sandbox, "-o", name)
    text = (sandbox.root / name).read_text("utf-8")
    assert text.startswith(start) and "héllo 世界" in text
    assert (sandbox.root / name).stat().st_mode & 0o077 == 0


def test_a_refused_export_overwrites_nothing(sandbox, scene):
    scene.script("ana").tell("human", "kept")
    (sandbox.root / "old.md").write_text("old")
    export(sandbox, "-o", "old.md", "--task", "0" * 16, status=3)
    export(sandbox, "-o", "old.md", "--since", "yesterday", status=2)
    export(sandbox, "-o", sandbox.team_home / "t" / "team.db", status=3)
    assert "No such file" in export(sandbox, "-o", "missing/a.md", status=1).stderr
    assert (sandbox.root / "old.md").read_text() == "old"
    assert [it["body"] for it in sandbox.team("export")] == ["kept"]


def test_task_keeps_sub_requests_at_any_depth_and_since_cuts_by_time(sandbox, scene):
    scene.ahead = -7200
    ana, bo, cy = (scene.script(name) for name in ("ana", "bo", "cy"))
    root = ana.ask("bo", "root", "task")
    ana.ask("cy", "unrelated")
    child = bo.ask("cy", "child", parent=root.id)
    cy.ask("ana", "grandchild", parent=child.id)
    answer = bo.reply("done", root.id)
    scene.ahead = 0
    bo.ask("cy", "afterthought", parent=root.id)

    def bodies(*words):
        return [it["body"] for it in sandbox.team("export", *words)]

    whole = ["root", "child", "grandchild", "done", "afterthought"]
    assert bodies("--task", root.id) == bodies("--task", answer.id) == whole
    assert bodies("--task", child.id) == ["child", "grandchild"]
    assert bodies("--since", "1h") == bodies("--since", "1h", "--task", root.id) == ["afterthought"]


@pytest.mark.parametrize("format", ["html", "md", "json"])
def test_redact_leaves_out_every_text_and_path(sandbox, scene, format):
    ana, bo = scene.script("ana"), scene.script("bo")
    bo.folder = str(sandbox.folder("secret-folder"))
    (sandbox.root / "secret-file").write_text("x")
    first = ana.ask("bo", "secret body", subject="secret subject", attach=[sandbox.root / "secret-file"])
    second = ana.ask("bo", "next", after=[first.id])
    bo.reply("secret answer", first.id)
    bo.resolve(second.id, "secret reason")
    assert "secret" in export(sandbox, "--format", format).stdout
    text = export(sandbox, "--format", format, "--redact").stdout
    assert "secret" not in text and str(sandbox.root) not in text
    assert first.id in text and "resolved" in text


def test_a_teammates_text_stays_text_in_markdown(sandbox, scene):
    name = "`<b>*x* [a](b)"
    scene.script(name).tell("human", scenes.HOSTILE, subject=scenes.HOSTILE, thread="`` <i> ![a](b)")
    text = export(sandbox).stdout
    blocks = MarkdownIt().parse(text)
    assert "\x1b" not in text and "\u202e" not in text
    assert [it.content for it in blocks if it.type == "fence"] == [visible(scenes.HOSTILE) + "\n"]
    assert sum(it.type == "heading_open" for it in blocks) == 2
    inline = [child for it in blocks for child in it.children or ()]
    assert {it.type for it in inline} == {"text", "code_inline"}
    assert name in [it.content for it in inline]


@pytest.mark.parametrize("format", ["html", "md", "json"])
def test_the_history_is_never_all_in_memory(sandbox, scene, monkeypatch, format):
    monkeypatch.setenv("TEAM_HOME", str(sandbox.team_home))
    ana = scene.script("ana")
    for _ in range(700):
        ana.tell("ana", "-" * 15_000)
    tracemalloc.start()
    try:
        assert cli.run(["export", "--format", format, "-o", str(sandbox.root / "out")]) == 0
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 7e6 < 10e6 < (sandbox.root / "out").stat().st_size


def test_a_reader_that_leaves_ends_the_export_quietly(sandbox, scene):
    scene.script("ana").tell("ana", "x" * 500_000)
    process = sandbox.spawn(["team", "export"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.read(10)
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (141, b"")


def test_an_export_over_an_old_file_is_private_too_and_follows_a_link(sandbox, scene):
    scene.script("ana").tell("human", "secret")
    old = sandbox.root / "old.md"
    old.write_text("old")
    old.chmod(0o644)
    (sandbox.root / "link.md").symlink_to(old)
    with old.open() as reader:
        export(sandbox, "-o", "link.md")
        assert reader.read() == "old"
    assert "secret" in old.read_text() and old.stat().st_mode & 0o777 == 0o600
    assert (sandbox.root / "link.md").is_symlink()


@pytest.mark.network
def test_an_export_that_fails_midway_leaves_the_old_file(sandbox, scene):
    scene.script("ana").tell("ana", "x" * 500_000)
    script = """
    mount -t tmpfs -o size=64k none out; echo old > out/a.md
    team export -o out/a.md; echo $?; ls -A out; cat out/a.md
    """
    sandbox.folder("out")
    done = sandbox.run(["unshare", "--mount", "sh", "-c", script])
    assert done.stdout.split() == ["1", "a.md", "old"] and "No space" in done.stderr


@pytest.mark.parametrize("name", [pytest.param("caf\udce9.md", marks=pytest.mark.linux), "n" * 255])
def test_an_export_may_have_any_name_that_a_file_may(sandbox, scene, name):
    scene.script("ana").tell("human", "hello")
    export(sandbox, "-o", name)
    assert sandbox.team("export", "-o", name)["path"] == str(sandbox.root / name)
    assert "hello" in (sandbox.root / name).read_text()


def test_an_export_to_a_pipe_is_written_into_it(sandbox, scene):
    scene.script("ana").tell("human", "hello")
    os.mkfifo(sandbox.root / "pipe")
    reader = sandbox.spawn(["cat", "pipe"], stdout=subprocess.PIPE)
    export(sandbox, "-o", "pipe")
    assert b"hello" in reader.communicate()[0] and (sandbox.root / "pipe").is_fifo()


@pytest.mark.network
def test_a_file_that_cannot_be_replaced_is_written_in_place(sandbox, scene):
    scene.script("ana").tell("human", "hello")
    script = """
    touch outside.md mounted.md linked.md; mount --bind outside.md mounted.md; ln linked.md other-name.md
    team export -o mounted.md && team export -o linked.md
    """
    assert sandbox.run(["unshare", "--mount", "sh", "-c", script]).returncode == 0
    assert all("hello" in (sandbox.root / name).read_text() for name in ("outside.md", "other-name.md"))
