"""This module makes its process the link of a team.

It ends at once if the team has a link already or is off the network, or if this process is in a sandbox.
"""

import asyncio
import logging
import os
import sys
from logging.handlers import RotatingFileHandler

from teammates.engine.engine import Engine
from teammates.engine.machines import streams
from teammates.net import starting
from teammates.net.copies import is_copy
from teammates.net.folder import Folder
from teammates.net.keys import MachineKeys
from teammates.net.link import Link
from teammates.net.sandboxes import NetworkStack, why_not_here
from teammates.net.settings import NetworkSettings


async def serve(engine: Engine, folder: Folder) -> None:
    before = engine.read(streams.settings)
    store = before.store if before.machine else ""  # A store that has never had a link has no streams to be behind in.
    if is_copy(folder, store):
        MachineKeys.become_new(folder.keys)
    identity = MachineKeys.next_run(folder.keys, before.store)
    bell = engine.bell()
    with engine as tx:
        if not tx.settings.networked:
            return
        streams.register_link(tx, identity.machine, bell.name, identity.family)
    # Whoever changes the settings first stops the registered link, so they can be trusted only from here on.
    settings = NetworkSettings.load(folder.settings)
    if settings is None:
        sys.exit(f"{folder.settings} is missing; run `team net start`")
    link = Link(engine, bell, before.store, identity, settings)
    await link.run()
    if link.is_copy:
        logging.getLogger("teammates").warning("the store is behind what other machines know of it; starting anew")
        MachineKeys.become_new(folder.keys)
        os.execv(sys.executable, sys.orig_argv)


def main(root: str) -> None:
    os.umask(0o077)
    folder = Folder(root)
    engine = Engine(root, create=False)
    engine.starts_link = False
    engine.obeys_orders = True
    if why_not_here(folder, NetworkSettings.load(folder.settings)):
        starting.decline(engine, folder)
        return
    if not starting.take_lock(engine, folder):
        return
    if NetworkStack.usual(folder) is None:
        NetworkStack.here().save(folder)
    handler = RotatingFileHandler(folder.log, maxBytes=1 << 20, backupCount=1, encoding="utf-8")
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(message)s")
    logging.getLogger("teammates").setLevel(logging.INFO)
    asyncio.new_event_loop().run_until_complete(serve(engine, folder))
    os._exit(0)  # The bell and the lock go together, and no library's clean-up holds them.
