"""This is the bridge to AMQ (Agent Message Queue), which makes whoever uses the `amq` command a teammate.

AMQ keeps mail as files under a folder, its root. Each user has a handle and a mailbox there, and we call one of its
message files a letter.

    commands             starts and stops the bridge's process
    roots                chooses the root, and knows its base and sessions
    __main__             is that process, which sleeps until either side changes
    folder, health       keep the process's own files, and tell from them what holds mail up
    bridge               turns changes into jobs, and does them
    directory, register  know who has which mailbox, and keep AMQ's lists of handles
    outgoing, incoming   translate our messages into letters, and letters into our messages
    ids                  translates ids
    mailboxes, letters   read and write AMQ's files
"""
