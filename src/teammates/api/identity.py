"""Which member this process acts as, and the seat that it holds."""

import os
from collections.abc import Callable, Sequence
from typing import Concatenate, ParamSpec, TypeVar

from teammates.api.team import Team
from teammates.engine.members import joining, roster, seats
from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.errors import Evicted, Refused, TeamError, Usage
from teammates.protocol.messages import check_text, path_as_text
from teammates.protocol.names import HERE, HUMAN, checked, key_of, labels_of
from teammates.protocol.rows import MemberRow
from teammates.system.bells import Bell

P = ParamSpec("P")
T = TypeVar("T")


class Identity:
    def __init__(self, name: str | None, team: Team) -> None:
        name = name or os.environ.get("TEAM_NAME") or HUMAN
        self.name = HUMAN if key_of(name) == HUMAN else checked(name)  # as the roster spells it, once it has joined
        self.team = team
        self.folder = _working_folder()
        self.has_seat = False
        self._key: str | None = None
        self._is_person = False
        self._bell: Bell | None = None

    @property
    def address(self) -> str:
        """The name to join under. The roster may have come to call a person something else."""
        return HUMAN if self._is_person else self.name

    def row(self, tx: Tx, join: bool = False, as_onlooker: bool = False) -> MemberRow:
        """This member's row. One who has not joined is refused, unless `join` is given or it is the human.

        The person at a machine that has an owner does not join to read, nor for what they do `as_onlooker`.
        """
        me = tx.find_member(self._key) if self._key else roster.find(tx, self.address)
        if self.has_seat and (me is None or me.seat != self.bell.name):
            how = "was removed from the team" if me is None or me.gone else "was taken over by another process"
            raise Evicted("taken_over", f"The name {self.name} {how}, so this one has stopped.")
        if me is None or me.gone or me.reserved or me.machine != HERE:
            if self.address == HUMAN and tx.settings.owner and (tx.db.reading or as_onlooker):
                return roster.onlooker(tx)
            me = self._enter(tx, me, join)
        if join and me.folder is None:
            joining.note_folder(tx, me, path_as_text(self.folder))
        if self._key != me.key or self.name != me.name:
            tx.afterwards.append(lambda: self._remember(me))
        return me

    def join(
        self,
        tx: Tx,
        about: str | None,
        labels: Sequence[str] | None,
        when_busy: str | None,
        takeover: bool,
        guest: bool,
    ) -> MemberRow:
        """Put this member on the roster, or change how it is described. The arguments are those of `Member.join`."""
        check_text(about, "description", limits.ABOUT_CHARS)
        if when_busy not in (None, "queue", "reject"):
            raise Usage("bad_option", f"when_busy is queue or reject, not {when_busy!r}.", ["queue", "reject"])
        me = joining.enter(tx, self.address, takeover, guest=guest)
        runs_elsewhere = me.seat and not (self.has_seat or takeover)
        folder = None if guest or runs_elsewhere else path_as_text(self.folder)
        joining.introduce(tx, me, about, None if labels is None else labels_of(labels), folder, when_busy)
        return self.row(tx)

    def _enter(self, tx: Tx, before: MemberRow | None, join: bool) -> MemberRow:
        is_elsewhere = before is not None and before.machine != HERE and not before.gone  # `enter` then says where
        if not (join or self.address == HUMAN or is_elsewhere):
            problem = f"{self.name} is not a member of the team at {self.team.root}."
            names = [member.name for member in tx.roster()]
            raise Refused("not_a_member", f"{problem} Check the name and the team, or run `team join`.", names[:50])
        return joining.enter(tx, self.address)

    def _remember(self, me: MemberRow) -> None:
        self._key = me.key
        self.name = me.name
        self._is_person = bool(me.human)

    def read(self, query: Callable[Concatenate[Tx, MemberRow, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a function of the engine for this member, without the lock. If it comes to a write, it is run again."""
        return self.team.engine.read(lambda tx: query(tx, self.row(tx), *args, **kwargs))

    def write(self, act: Callable[Concatenate[Tx, MemberRow, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run one of the engine's operations for this member."""
        with self.team.engine as tx:
            return act(tx, self.row(tx), *args, **kwargs)

    # The seat

    @property
    def bell(self) -> Bell:
        """The bell that is this member's seat, once it has taken it."""
        if self._bell is None:
            self._bell = self.team.new_bell()
        return self._bell

    def take_seat(self, tx: Tx, me: MemberRow, takeover: bool = False) -> None:
        seats.take(tx, me, self.bell.name, takeover)
        tx.afterwards.append(lambda: setattr(self, "has_seat", True))

    def give_seat_back(self, working: bool) -> None:
        try:
            if self.has_seat and not self.bell.inherited:  # a forked child's copy leaves the seat to its parent
                self.write(seats.give_back, working)
        except TeamError as error:
            is_lost_already = isinstance(error, Evicted) or error.code == "team_gone"
            if not is_lost_already:
                raise
        finally:
            self.has_seat = False


def _working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:  # a worker may well remove its worktree, and then report
        return ""
