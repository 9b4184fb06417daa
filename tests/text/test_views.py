"""The view model, and the text that is made from it. None of this needs a store."""

import pytest

from teammates.harnesses.pi import cards
from teammates.protocol.messages import Message, Receipt
from teammates.protocol.names import PERMISSION_THREAD
from teammates.text import hints, people, tones, views
from teammates.text.escaping import line
from teammates.text.tones import Cell, TonedText
from teammates.text.views import MessageView
from teammates.ui.colour import paint

ID = "0123456789abcdef"


def request(id=ID, body="x", receipts=None, **fields):
    receipts = receipts or {"bo": Receipt("queued", position=1)}
    return Message(id, "ana", tuple(receipts), "task", body, "t", 0, "ana", receipts=receipts, **fields)


def test_only_our_own_words_are_coloured():
    theirs = request(body=f"failed · {ID}", receipts={"dead": Receipt("queued", position=1)})
    assert paint(people.with_step(people.task_tree([theirs], 5), "team tasks")) == (
        f'\x1b[35m{ID}\x1b[0m · task · ana → dead \x1b[33mqueued\x1b[0m (position 1) · 5s · "failed · {ID}"\n'
        "\x1b[1mNext:\x1b[0m team tasks"
    )


def test_text_without_cells_is_never_coloured():
    assert paint(f"Next: {ID} failed") == f"Next: {ID} failed"


@pytest.mark.parametrize("most", range(14))
def test_cutting_toned_text_gives_the_same_words_as_cutting_plain_text(most):
    text = TonedText("a\nb", TonedText(Cell("dead", "bad"), "\x1b"), "tail")
    assert tones.one_line(text, most) == line(text, most)


def test_a_cell_that_is_cut_keeps_its_tone():
    assert paint(tones.one_line(TonedText("bo ", Cell("failed", "bad")), 7)) == "bo \x1b[31mfail…\x1b[0m"


def test_a_sub_request_follows_its_parent_and_one_with_no_parent_in_the_list_starts_a_tree():
    tasks = [request("a"), request("b", parent="gone"), request("c", parent="a"), request("d", re="c")]
    trees = [[task.indent() + task.id for task in tree] for tree in views.task_trees(tasks)]
    assert trees == [["a", "└ c", "  └ d"], ["b"]]


def test_several_receipts_are_summed_up():
    view = MessageView(request(receipts={"bo": Receipt("seen"), "cy": Receipt("failed"), "di": Receipt("failed")}))
    assert (view.parties, view.states) == ("ana → 3 members", "seen/failed")
    assert (view.state, view.state.tone) == ("failed 2/3", "bad")


def test_a_receipt_is_judged_by_its_fields_and_not_by_its_words():
    message = request(receipts={"bo": Receipt("resolved", reason="the position is held")})
    assert "position is held" in cards.receipt(message)
    assert not views.has_state(message, "held") and not views.is_in_a_queue(message)


def test_only_a_likely_mistake_is_a_warning():
    (warning,) = hints.misaddressed(request(), "cy")
    (unknown_label,) = hints.on_label("@qa", set())
    (hint,) = hints.still_open(["4f2a91"])
    assert [isinstance(it, hints.WarningHint) for it in (warning, unknown_label, hint)] == [True, True, False]


def test_a_row_shows_what_a_permission_is_asked_for_and_no_advice():
    asking = request(body="May I use Bash?\n| rm -r build\nReply yes to allow it once.")
    asking = asking._replace(kind="question", thread=PERMISSION_THREAD)
    assert MessageView(asking).preview == "May I use Bash? rm -r build"


def test_every_tone_has_a_colour_in_pi():
    assert set(cards.COLOURS) == set(tones.Tone.__args__)


def test_whom_a_body_opens_by_addressing():
    bodies = ["Hi cy, look", "  DEAR  cy: look", "cy, look", "@cy look", "hey @cy!", "cy\nsaid, no", "Hi cy"]
    assert [hints.addressee(request()._replace(body=body)) for body in bodies] == [*["cy"] * 5, None, None]
