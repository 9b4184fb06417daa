"""A plan as people write and save it gives the items that they meant, or a message that names the line."""

import json

import pytest

from teammates import Refused
from teammates.protocol import limits
from teammates.repo import backlog
from teammates.repo.mentions import TrackedFiles

PLAN = """\
---
tags:
- not an item
---
# Shop

Use tabs.

<!--
- commented out
-->

> - quoted

## API

Keep it stable.

- [ ] Add orders
  - with paging
  - [x] and limits

  ```
  - in code (after 9)
  ```
- [X] Add users

## Pages

1. Show café orders (after 1, 2)
2. [x](link) stays
"""


def read(text):
    return backlog.read(text if isinstance(text, bytes) else text.encode())


def texts(text):
    return [item.text for item in read(text).items if item.is_wanted]


def refusal(text):
    with pytest.raises(Refused) as caught:
        read(text)
    return caught.value


def test_each_top_level_item_is_one_with_all_that_is_nested_in_it():
    assert [(item.text, item.is_ticked, item.needs, item.heading) for item in read(PLAN).items] == [
        ("Add orders\n- with paging\n- [x] and limits\n\n```\n- in code (after 9)\n```", False, [], "API"),
        ("Add users", True, [], "API"),
        ("Show café orders (after 1, 2)", False, [1, 2], "Pages"),
        ("[x](link) stays", False, [], "Pages"),
    ]


def test_a_body_has_the_item_and_then_its_own_heading_and_the_opening_text():
    plan = read(PLAN)
    assert backlog.body_of(plan, plan.items[2]) == (
        "Show café orders (after 1, 2)\n\n"
        "--- For context, the heading that this task is under in its plan ---\n# Shop\n\n## Pages\n\n"
        "--- For context, the plan's opening text ---\n# Shop\n\nUse tabs.\n\n> - quoted"
    )
    assert "## API\n\nKeep it stable." in backlog.body_of(plan, plan.items[0])


@pytest.mark.parametrize(
    "saved",
    [
        PLAN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAN.replace("\n", "\r").encode(),
        PLAN.encode("utf-16"),
        PLAN.replace("\n", "  \n").encode(),
        PLAN.replace("- [ ] ", "-\xa0[\xa0]\xa0").encode(),
        PLAN.rstrip().encode(),
    ],
    ids=["windows", "cr", "utf-16", "trailing spaces", "no-break spaces", "no last newline"],
)
def test_how_a_file_was_saved_makes_no_difference(saved):
    assert read(saved) == read(PLAN)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-\tOne\n\t- more\n*\tTwo", ["One\n- more", "Two"]),
        ("1. One\n  - more\n2. Two", ["One\n- more", "Two"]),
        ("  - One\n  - Two", ["One", "Two"]),
        ("- [] One\n- [ x] Two\n- [ ]\n- ~~Four~~\n- [5] Five", ["One", "[5] Five"]),
        ("- One\n  <!-- - hidden -->\n<!-- - Two -->\n- Three", ["One", "Three"]),
        ("---\n- One\n---\n- Two", ["One", "Two"]),
        ("+++\ntitle = 'x'\n+++\n```\n- code\n```\n- One\n```\n- code\n```", ["One"]),
        ("[![badge](a)](b)\n\n- One", ["One"]),
        ('["One", " Two "]', ["One", "Two"]),
        (
            '[{"title": "One", "body": "a\\r\\nb (after #70)"}, {"title": "Two", "body": null}]',
            ["One\n\na\nb (after #70)", "Two"],
        ),
        ('[{"title": "One", "state": "CLOSED"}, "Two"]', ["Two"]),
    ],
)
def test_the_items_are_those_that_were_meant(text, expected):
    assert texts(text) == expected


@pytest.mark.parametrize(
    ("clause", "needs"),
    [
        ("(after 2, 3)", [2, 3]),
        ("(After: #2 and #4)", [2, 4]),
        ("( after items 2,3, & 4 )", [2, 3, 4]),
        ("(after 2–4)", [2, 3, 4]),
        ("(after 2) and (after\n  task 4.)", [2, 4]),
        ("(after 3 seconds) (after lunch) `(after 2)` <!-- (after 2) -->", []),
    ],
)
def test_after_is_read_as_people_write_it(clause, needs):
    assert read(f"- a {clause}\n- b\n- c\n- d").items[0].needs == needs


def test_an_item_is_moved_only_as_far_as_what_it_comes_after():
    assert [item.text[0] for item in backlog.in_order(read("- a (after 3)\n- b\n- c\n- d"))] == list("bcad")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("- a\n- b (after 2)", "line 2: this is item 2 of the file, so it comes after itself"),
        ("- a (after 0)", "comes after 0, but the items go from 1 to 1"),
        ("- a\n- b (after 3-999999999)", "line 2: this comes after 3"),
        ("- a (after 2)\n- b (after 3)\n- c (after 1)", "cycle: 1 after 2 after 3 after 1"),
        ("- a (after 2-66)\n" + "- b\n" * 65, "after 64 others at most"),
        ("", "no items"),
        ("# Plan\n\n    - indented as code", "no items"),
        ("[ ]\n", "empty list"),
        ("- a\n-[ ] b", "line 2: Markdown does not take this for an item"),
        ("Tasks:\n2. a\n\n- b", "line 2: Markdown does not take this for an item"),
        ("- a\n\n```\n- b\n", "line 3: this block of code is never closed"),
        ("- a\n\n<!--\n- b", "line 3: this comment is never closed"),
        ("- [-] a", "neither open nor ticked"),
        ("- " * 60 + "a\n- b", "nested too deeply"),
        ("- a\n- café".encode("cp1252"), "line 2: this is not UTF-8"),
        ('["a",\n"b" "c"]', "line 2: this is not valid JSON"),
        ('["a", {"name": "b"}]', "item 2: this must be a string"),
        ('{"title": "a"}', "must be a list"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_mistake_is_refused_with_its_place(text, words):
    assert words in refusal(text).message


def test_what_may_have_been_meant_otherwise_is_remarked_on():
    stray, numbers = read("1. a\n\nLater:\n\n1. b\n2. c (after 1)").hints
    assert "line 3" in stray and "Nth item of the whole file" in numbers
    assert read("1. a\n2. b (after 1)").hints == ()


def test_limits():
    assert len(texts(json.dumps(["a"] * limits.PLAN_ITEMS))) == limits.PLAN_ITEMS
    too_large = [
        json.dumps(["a"] * (limits.PLAN_ITEMS + 1)),
        "- " + "a" * limits.PLAN_BYTES,
        "- [x] a\n" * (limits.PLAN_LINES + 1),
        "a" * 100_000 + "\n\n" + "- a\n" * 100,
    ]
    assert [refusal(text).code for text in too_large] == ["limit"] * 4


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Fix src/cart.py.", ["src/cart.py"]),
        ("See (`cart.py:12`), **Makefile** and ./x/util.py#L3", ["Makefile", "src/cart.py", "x/util.py"]),
        ("In /shop/src/cart.py, or src\\cart.py's top, or @src/cart.py", ["src/cart.py"]),
        ("Edit `my notes.md` and app/[id]/page.tsx:4,", ["app/[id]/page.tsx", "my notes.md"]),
        ("Add a test for util.py, new/cart.py, mycart.py and cart.pyc", []),
        ("Speed up `test`", ["scripts/test"]),
    ],
)
def test_a_file_is_named_by_its_path_or_by_a_name_that_only_it_has(text, named):
    paths = ["src/cart.py", "x/util.py", "y/util.py", "Makefile", "scripts/test", "my notes.md", "app/[id]/page.tsx"]
    assert list(TrackedFiles(paths, "/shop").named_in(text)) == named
