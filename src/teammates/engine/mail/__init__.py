"""These files follow a message from its sending to its end.

Every message goes the same way. `replying.submit` takes a draft, and makes a reply of it or passes it to `sending`.
`outbound` stores the message and posts it, `inbound` puts it in a lane, `delivering` hands it over, and `endings` ends
it. Each of the other files adds one feature to that way.
"""
