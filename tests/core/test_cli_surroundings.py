"""The `team` command in odd surroundings: closed streams, Ctrl-C, and names that are long or not UTF-8."""

import json
import os
import signal
import subprocess
import sys
from subprocess import PIPE

import pytest

from teammates import Member, Team, TeamError, cli
from teammates.commands import membership
from teammates.commands.context import Output
from teammates.store import git

LATIN = "caf\udce9"


@pytest.fixture
def shell(sandbox):
    for name in ("ana", "bo"):
        Member(name, "t", home=sandbox.team_home).close()

    def run(script, status):
        done = sandbox.run(["sh", "-c", script])
        assert done.returncode == status and "Traceback" not in done.stderr and "Exception" not in done.stderr, done
        return done

    return run


def bodies(sandbox):
    return [it["body"] for it in sandbox.team("history")]


@pytest.mark.parametrize("stdin", ["<&-", "0>/dev/null"])
def test_a_body_from_a_closed_standard_input_is_refused(sandbox, shell, stdin):
    assert "standard input" in shell(f"team tell bo - {stdin}", 2).stderr
    shell(f"team tell bo x {stdin}", 0)
    assert bodies(sandbox) == ["x"]


@pytest.mark.parametrize("stdout", [">&-", pytest.param(">/dev/full", marks=pytest.mark.linux)])
def test_output_that_is_lost_is_reported_and_nothing_counts_as_seen(sandbox, shell, stdout):
    for words in ("ask bo x", "recv --as bo", "--json roster", "--version", "help"):
        assert "output was lost" in shell(f"team {words} {stdout}", 1).stderr
    shell(f"team export {stdout}", 1)
    assert "nobody" in shell(f"team --json ask nobody x {stdout}", 3).stderr
    assert [it["receipts"]["bo"]["state"] for it in sandbox.team("history")] == ["queued"]


@pytest.mark.parametrize("stderr", ["2>&-", pytest.param("2>/dev/full", marks=pytest.mark.linux), "<&- 2>&-"])
def test_a_command_needs_no_standard_error(sandbox, shell, stderr):
    shell(f"team tell bo x {stderr}", 0)
    assert shell(f"team tell nobody x {stderr}", 3).stdout == ""
    assert len(json.loads(shell(f"team export --json {stderr}", 0).stdout)) == 1


def test_ctrl_c_during_start_up_is_quiet(sandbox):
    script = """
import sys
class Slow:
    def find_spec(self, name, *_):
        if name == "apsw":
            print(flush=True)
            sys.stdin.read()
sys.meta_path.insert(0, Slow())
from teammates.__main__ import main
main()
"""
    process = sandbox.spawn(
        ["env", "--default-signal=INT", sys.executable, "-c", script, "roster"], stdin=PIPE, stdout=PIPE, stderr=PIPE
    )
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert (process.wait(), process.stderr.read()) == (130, b"")


def test_the_longest_name_of_a_team_can_be_archived_read_and_restored(sandbox):
    assert "234 bytes" in sandbox.team("join", "--team", "😀" * 64, status=3)["error"]["message"]
    assert not sandbox.team_home.exists()
    sandbox.team("join", "--team", "😀" * 58 + "ab", "--as", "bo")
    sandbox.team("tell", "bo", "old")
    sandbox.team("join", "--new")
    (archive,) = os.listdir(sandbox.team_home / ".archive")
    assert sandbox.team("history", "--team", archive, env={"TEAM_HOME": f"{sandbox.team_home}/.archive"})
    sandbox.team("restore", archive)
    assert bodies(sandbox) == ["old"]


def test_a_team_from_before_the_limit_on_bytes_goes_on(sandbox, shell):
    name = "😀" * 63
    sandbox.team("tell", "bo", "old")
    (sandbox.team_home / "t").rename(sandbox.team_home / name)
    sandbox.team("join", "--new")
    sandbox.team("restore", *os.listdir(sandbox.team_home / ".archive"), "--team", name)
    assert bodies(sandbox) == ["old"]


def test_a_cap_on_cost_is_always_a_number_of_json(sandbox, shell):
    sandbox.team("budget", "--member", "bo", "--cost", "9" * 400, status=2)
    assert sandbox.team("budget")["members"] == {}
    with Team("t", sandbox.team_home) as team, team.engine as tx:
        tx.change(tx.member("bo"), cost_cap=float("inf"), cost=1)
    assert sandbox.team("budget")["members"]["bo"]["cap"] is None


@pytest.mark.parametrize("words", ["join", "roster", "teams", "doctor", "delete t"])
def test_a_home_that_is_not_utf8_is_refused_in_clear_words(sandbox, words):
    error = sandbox.team(*words.split(), env={"TEAM_HOME": f"{sandbox.root}/{LATIN}"}, status=3)["error"]
    assert "not UTF-8" in error["message"] and not (sandbox.root / LATIN).exists()


@pytest.mark.linux
def test_a_persona_and_an_attachment_may_lie_in_a_folder_that_is_not_utf8(sandbox):
    folder = sandbox.folder(LATIN)
    (folder / "p.yaml").write_text("name: bo\ndescripton: x\n")
    assert "caf\\udce9" in sandbox.run(["team", "join", "--persona", folder / "p.yaml"]).stdout
    assert sandbox.team("join", "--persona", folder / "p.yaml")["name"] == "bo"
    assert sandbox.team("join", "--persona", folder / "none", status=3)["error"]["code"] == "bad_persona"
    assert sandbox.team("tell", "bo", "x", "--attach", folder / "p.yaml")["attachments"][0]["name"] == "p.yaml"
    assert sandbox.team("persona", "cy", cwd=folder)["path"] == str(folder / "persona.yaml")


@pytest.mark.linux
def test_a_repository_whose_names_are_not_utf8_is_read_and_can_be_stored(tmp_path):
    def run_git(*words):
        user = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
        return subprocess.check_output(["git", *user, "-C", main, *words], stderr=subprocess.DEVNULL)

    main, tree = tmp_path / LATIN, tmp_path / f"{LATIN}-2"
    main.mkdir()
    run_git("init")
    run_git("commit", "--allow-empty", "-m", "x")
    run_git("worktree", "add", "-b", LATIN, tree)
    commit = run_git("rev-parse", "HEAD").decode().strip()
    assert git.place_of(str(tree))[:3] == (f"{tmp_path}/caf\\xe9-2", "caf\\xe9", commit)
    assert {git.name_of(git.checkout_of(str(it))) for it in (main, tree)} == {f"{tmp_path}/caf\\xe9"}


@pytest.mark.parametrize("count", [0, 1, 3])
def test_an_iterator_is_printed_as_one_array_item_by_item(ana, monkeypatch, capsys, count):
    messages, printed = [ana.tell("ana", f"é\x9b{number}") for number in range(count)], []

    def items():
        for message in messages:
            yield message
            printed.append(capsys.readouterr().out)
            assert message.id in printed[-1]

    monkeypatch.setattr(membership, "roster", lambda ctx: Output(items(), ""))
    assert cli.run(["roster", "--json"]) == 0
    assert json.loads("".join(printed) + capsys.readouterr().out) == [it.to_json() for it in messages]


@pytest.mark.parametrize("count", [0, 1])
def test_an_iterator_that_fails_never_passes_for_the_whole_list(monkeypatch, capsys, count):
    def items():
        yield from range(count)
        raise TeamError("damaged", "It broke.")

    monkeypatch.setattr(membership, "roster", lambda ctx: Output(items(), ""))
    assert cli.run(["roster", "--json"]) == 1
    out, err = capsys.readouterr()
    if count:
        assert (out, err) == ("[0", "team: It broke.\n")
    else:
        assert json.loads(out)["error"]["code"] == "damaged"
