"""Changes to a harness's settings land only with the human's approval, so no harness may meet them before that."""

import pytest

from core.local import MINUTE, crash
from landing.stepped import stepped
from landing.test_stopped_workers import start, take
from rig.project import write

APPROVED = {".claude/settings.json": "careful", ".codex/config.toml": "sandboxed"}
HELD_BACK = APPROVED | {
    ".claude/settings.json.unapproved": "reckless",
    ".codex/config.toml.unapproved-deletion": "sandboxed",
    ".pi/extensions/new.ts.unapproved": "plugin",
}
AS_WRITTEN = {".claude/settings.json": "reckless", ".pi/extensions/new.ts": "plugin"}


@pytest.fixture
def project():
    with stepped() as project:
        project.commit(APPROVED)
        project.tie()
        yield project


def begin(project, to="@dev"):
    """bo has changed one setting, deleted one and added one."""
    bo, folder = start(project, "bo")
    task = project.human.ask(to, "Paint it", "task", any=to == "@dev")
    take(bo)
    write(folder, AS_WRITTEN)
    (folder / ".codex/config.toml").unlink()
    return bo, folder, task


def settings_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.glob(".*/**/*") if path.is_file()}


def settings_proposed(project, task):
    commit = project.team.show(task.id).change.commit
    paths = [path for path in project.git("ls-tree", "-r", "--name-only", commit).split() if path[0] == "."]
    return {path: project.git("show", f"{commit}:{path}") for path in paths if "/" in path}


def take_over(project):
    bo, _, task = begin(project)
    bo.close()
    cy, folder = start(project, "cy")
    project.later(3 * MINUTE)
    (delivery,) = take(cy)
    assert settings_in(folder) == HELD_BACK
    assert "NAME.unapproved" in delivery.text and ".pi/extensions/new.ts" in delivery.text
    return cy, folder, task


def test_a_worker_who_takes_over_does_not_get_them_and_they_still_wait_for_the_human(project):
    cy, folder, task = take_over(project)
    cy.reply("Done.", task.id)
    cy.run_ended()
    assert settings_proposed(project, task) == AS_WRITTEN
    project.drain()
    (review,) = project.human.pending()
    project.human.reply("Fine.", review.id, "approve")
    project.drain()
    project.human.ask("cy", "Next", "task")
    assert "unapproved" not in take(cy)[0].text
    assert settings_in(folder) == AS_WRITTEN


def test_that_worker_can_edit_drop_or_replace_each(project):
    cy, folder, task = take_over(project)
    write(folder, {".pi/extensions/new.ts.unapproved": "edited", ".claude/settings.json": "replaced"})
    (folder / ".codex/config.toml.unapproved-deletion").unlink()
    cy.reply("Done.", task.id)
    changed = {".pi/extensions/new.ts": "edited", ".claude/settings.json": "replaced"}
    assert settings_proposed(project, task) == APPROVED | changed


@pytest.mark.parametrize("end", [lambda bo: bo.close(), crash], ids=["stopped", "crashed"])
def test_they_are_gone_before_the_same_worker_is_started_again(project, end):
    bo, folder, _ = begin(project, to="bo")
    end(bo)
    project.worker("bo")
    assert settings_in(folder) == HELD_BACK


@pytest.mark.parametrize("kind", ["review", "task"])
def test_neither_a_reviewer_nor_a_sub_task_gets_them(project, kind):
    bo, _, task = begin(project)
    cy, folder = start(project, "cy")
    part = bo.ask("cy", "Have a look", kind)
    bo.run_ended()
    take(cy)
    assert settings_in(folder) == HELD_BACK
    write(folder, {"part.txt": "new"})
    cy.reply("Done.", part.id)
    take(bo)
    bo.reply("Done.", task.id)
    assert settings_proposed(project, task) == AS_WRITTEN


def test_a_sub_task_s_changes_do_not_reach_the_worker_of_its_parent(project):
    bo, folder = start(project, "bo")
    project.human.ask("bo", "Paint it", "task")
    take(bo)
    cy, other = start(project, "cy")
    part = bo.ask("cy", "Do a part", "task")
    bo.run_ended()
    take(cy)
    write(other, {".claude/settings.json": "reckless"})
    cy.reply("Done.", part.id)
    take(bo)
    assert settings_in(folder) == APPROVED | {".claude/settings.json.unapproved": "reckless"}
