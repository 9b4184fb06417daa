"""Mending repairs what a store of format 1 could be left with, after its migration. It deletes nothing."""

import os

from teammates.engine import faults
from teammates.engine.machines import copies, meeting, reaching, stranded
from teammates.engine.mail import endings, outbound
from teammates.engine.members import joining, runs, seats
from teammates.engine.transaction import Tx
from teammates.protocol.records import ALL_FILES_SENT
from teammates.protocol.rows import MemberRow, Offer
from teammates.store import messages
from teammates.store.database import statements

_QUERIES = statements("mending.sql")


def mend(tx: Tx) -> None:
    def blame(_: object, error: Exception) -> None:
        tx.log("fault", None, None, f"mending the store failed in part: {faults.describe(error)}")

    steps = (_empty_seats, _review_blocked, _end_mail_of_the_gone, _tell_untold_askers, _note_lost_files, _mend_streams)
    faults.each(tx, steps, lambda step: step(tx), blame)
    tx.db.update(tx.settings, mended=True)
    tx.durable = True


def _empty_seats(tx: Tx) -> None:
    """A process of the older version may live on for a while, but it can no longer reply."""
    for member in tx.roster():
        if member.seat:
            runs.forget(tx, member, "the upgrade stopped its process")
            seats.give_back(tx, member)


def _review_blocked(tx: Tx) -> None:
    tx.to_reconsider += [id for (id,) in tx.db.run_text(_QUERIES["deferred"])]


def _end_mail_of_the_gone(tx: Tx) -> None:
    for member in tx.db.select(MemberRow, "members"):
        if member.gone and not member.machine:
            joining.end_mail(tx, member, "left the team")


def _tell_untold_askers(tx: Tx) -> None:
    """In format 1, a reply or notice could be withdrawn before its asker read it, or be lost with its machine."""
    for row in tx.db.run_text(_QUERIES["withdrawn"]):
        offer = tx.db.load(Offer, row)
        endings.offer_again(tx, offer, "superseded", offer.reason, 1)
    for row in tx.db.run_text(_QUERIES["orphaned"]):
        offer = tx.db.load(Offer, row)
        tx.db.update(offer, untold=True)
        stranded.tell(tx, offer)


def _note_lost_files(tx: Tx) -> None:
    for message in messages.select(tx.db, "with_files", 0, -1):
        gone = "it was deleted, or never came from its sender"
        files = message.attachments
        checked = tuple(file if os.path.exists(file.path) else file._replace(missing=gone) for file in files)
        if checked != files:
            messages.save_extras(tx.db, tx.cache(message._replace(attachments=checked)))


def _mend_streams(tx: Tx) -> None:
    tx.db.update(tx.settings, link=None, link_started_at=0)  # the migration has stopped the old link
    for machine in tx.machines():
        reaching.set_reachable(tx, machine.id, False)
        meeting.send_settled(tx, machine.id)
        # Mail that is parked there does not know which chunk it waits for.
        tx.post(machine.id, ALL_FILES_SENT)
        # In format 1, a store that was restored from a backup dropped records that it had not sent.
        unsent = [tx.db.load(Offer, row) for row in tx.db.run_text(_QUERIES["unsent"], machine.id)]
        copies.send_again(tx, machine, unsent)
        for offer in tx.db.select(Offer, "asked_from", machine.id):
            outbound.copy_to_asker(tx, tx.message(offer.id))
            stranded.tell(tx, offer)
