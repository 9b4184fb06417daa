"""How the machines of a team keep each other informed. A team on one machine needs none of this.

Machines exchange records. `Tx.post` adds one to the numbered stream for another machine, in the same transaction as the
change that it reports. The link carries it there, and it is kept until that machine acknowledges it. `streams` is the
engine's side of the link. It passes what arrives to `admitting`, which checks each record and calls its handler, and
which holds mail back until `transfers` has received its files.

The other files follow a machine's life. `meeting` greets a new one, and `second_hand` takes what it is told of machines
that are away. `reaching` follows whether a machine can be reached, and `removing` takes it off the team. `moving` deals
with a name that moves to another machine, `stranded` with mail that the move leaves behind, and `copies` with a folder
that was restored or cloned. `owning` keeps whom a machine belongs to, and `ordering` what that person has it do.
"""
