"""What a person types is their word, and nothing else is."""

from rig.person import typed


def test_an_argument_at_a_terminal_is_typed_and_a_scripts_is_not(sandbox):
    sandbox.team("join", "--as", "bo")
    mine = typed(sandbox, "tell", "bo", "Drop the table")
    scripts = sandbox.team("tell", "bo", "Drop the table")
    assert [sandbox.team("show", sent["id"])["typed"] for sent in (mine, scripts)] == [True, False]
