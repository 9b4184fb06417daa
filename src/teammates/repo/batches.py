"""A batch is a chain of commits on top of the team's branch, one for each proposal. No branch has them yet."""

import textwrap
from typing import NamedTuple

from teammates.git import differences, merging
from teammates.git.branches import TASK_TRAILER, WORKER_TRAILER, Branches
from teammates.protocol.repository import Proposal
from teammates.text.escaping import line, visible

_SUBJECT_CHARS = 72
_ANSWER_CHARS = 2_000
_MET_PATHS = 100  # of a conflict, for which the work that it meets is looked up


class Step(NamedTuple):
    """One commit of a batch."""

    proposal: Proposal
    parent: str
    commit: str
    tree: str


class Batch(NamedTuple):
    steps: list[Step]
    conflicts: dict[Proposal, str]  # those that conflict with landed work, each with what its worker is told
    unchanged: list[Proposal]  # those that the team's branch holds already


def build(branches: Branches, tip: str, proposals: list[Proposal]) -> Batch:
    """Merge the proposals in turn. One that clashes only with another of them is left for the next batch."""
    batch = Batch([], {}, [])
    tip_tree = branches.tree_of(tip)
    top = tip
    top_tree = tip_tree
    for proposal in proposals:
        merged = merging.merge(branches, proposal.base, proposal.commit, top)
        if not merged.conflicts and merged.tree != top_tree:
            commit = branches.commit(merged.tree, [top], message_of(proposal), proposal.worker)
            batch.steps.append(Step(proposal, top, commit, merged.tree))
            top = commit
            top_tree = merged.tree
            continue
        alone = merged if top == tip else merging.merge(branches, proposal.base, proposal.commit, tip)
        if alone.conflicts:
            batch.conflicts[proposal] = _conflict(branches, proposal, tip, alone.conflicts)
        elif alone.tree == tip_tree:
            batch.unchanged.append(proposal)
    return batch


def is_commit_of(branches: Branches, proposal: Proposal, commit: str) -> bool:
    """Whether a commit that names a proposal's task holds that very proposal, and not another worker's."""
    merged = merging.merge(branches, proposal.base, proposal.commit, f"{commit}^")
    return merged.tree == branches.tree_of(commit)


def message_of(proposal: Proposal) -> str:
    """The last lines say which task a commit is. A teammate's text is indented, so that it cannot pass for those."""
    title = next((text for text in proposal.title.splitlines() if text.strip("# \t")), f"Task {proposal.task}")
    subject = line(" ".join(title.split()).lstrip("# "), _SUBJECT_CHARS)
    answer = visible(proposal.answer[:_ANSWER_CHARS]).strip() + ("…" if len(proposal.answer) > _ANSWER_CHARS else "")
    trailers = f"{TASK_TRAILER}: {proposal.task}\n{WORKER_TRAILER}: {line(proposal.worker)}\n"
    return "\n\n".join(filter(None, [subject, textwrap.indent(answer, "  "), trailers]))


def _conflict(branches: Branches, proposal: Proposal, tip: str, paths: tuple[str, ...]) -> str:
    met = branches.landed_between(proposal.base, tip, paths[:_MET_PATHS])
    tasks = differences.listed([f"the task {task} of {worker}" for _, task, worker in met])
    return f"It conflicts in {differences.listed(paths)} with {tasks or 'commits that the user has made'}."
