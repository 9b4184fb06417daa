"""These files follow a message from its sending to its end.

Every message goes the same way. `submitting` takes a draft, and passes it to `sending` or `replying`. `outbound` stores
the message and posts it, `inbound` puts it in a lane, `delivering` hands it over, and `endings` ends it. Each of the
other files adds one feature to that way.
"""
