"""The shell, `/team` and its completion understand the same words in the same way."""

import shlex

import pytest

from commands.typed import parse_line
from teammates import Member, TeamError
from teammates.commands import lines, parsing
from teammates.commands.spec import Help

ID = "3f2a9c0d1e4b5a67"


@pytest.mark.parametrize(
    "line",
    [
        'ask --kind task --priority=high bo "Run the tests"',
        'tell "Cy Young" hello',
        'tell --subject "Two words" --attach a --attach b @web done',
        'tell --subject="Two words" bo hello',
        "tell bo -- --verbose",
        f'reply --kind update {ID} "half way"',
        'reply "no id"',
        'inbox --from "Cy Young" --limit 3 --all',
        'claim "my docs/**" src',
        "net start --mode mesh",
        "watch add bo",
        "budget 200 --member bo --cost 5",
    ],
)
def test_a_line_means_the_same_in_a_shell_after_slash_team_and_in_the_dashboard(line):
    in_shell = parsing.parse(shlex.split(line))
    for common in parsing.COMMON:
        del in_shell.arguments[common.key]
    assert parse_line(line) == in_shell
    assert parsing.parse(shlex.split(line), "slash") == in_shell


@pytest.mark.parametrize("line", ["ask --knd task bo x", "ask bo", "inbox --limit x", "inbox --all=1", "net", "xyzzy"])
def test_a_mistake_is_refused_in_the_same_words(line):
    with pytest.raises(TeamError) as in_shell:
        parsing.parse(shlex.split(line))
    with pytest.raises(TeamError) as in_pi:
        parse_line(line)
    assert in_pi.value.message.replace("/team", "team") == in_shell.value.message


@pytest.mark.parametrize("line", ["help", "help ask", "ask --help", "net start -h"])
def test_help_is_asked_for_in_the_same_ways(line):
    assert isinstance(parse_line(line), Help)
    assert parse_line(line) == parsing.parse(line.split())


def test_only_an_unfinished_line_may_leave_a_quote_open():
    assert [word.text for word in lines.split('tell "Cy Yo')] == ["tell", '"Cy', "Yo"]
    assert [word.text for word in lines.split('tell "Cy Yo', unfinished=True)] == ["tell", "Cy Yo"]


@pytest.mark.parametrize("begun", ["tell c", 'tell "Cy Y', 'tell --subject "a b" c', '"tell" --yes c'])
def test_what_completion_writes_is_parsed_as_what_it_offered(pi, begun):
    Member("Cy Young", "t").close()
    pi.command("join t bo", {})
    (item,) = pi.complete(begun)
    assert parse_line(item["value"] + "hello").arguments["to"] == item["label"] == "Cy Young"


def test_completing_an_option_does_not_need_a_team(pi):
    assert [item["label"] for item in pi.complete("tell --kind ")] == ["note", "decision", "fyi"]
    assert [item["value"] for item in pi.complete("net ro")] == ["net rotate "]


@pytest.mark.parametrize("word", ["1920x1080", "3840x2160x1440", "0x7fff1234", "1500000ms", "feedface2go"])
def test_a_reply_may_begin_with_a_word_that_is_only_mostly_hexadecimal(word):
    arguments = parse_line(f"reply {word} is the size").arguments
    assert (arguments["id"], arguments["text"]) == (None, f"{word} is the size")


@pytest.mark.parametrize("word", [ID[:5], f"{ID[:15]}O", f"l{ID[1:]}x", f"{ID}0"])
def test_a_reply_that_begins_with_a_mistyped_id_is_refused(word):
    with pytest.raises(TeamError, match="is not an id"):
        parse_line(f"reply {word} done")


def test_a_reply_may_begin_with_a_part_of_an_id():
    arguments = parse_line(f"reply {ID[-6:]} done").arguments
    assert (arguments["id"], arguments["text"]) == (ID[-6:], "done")
