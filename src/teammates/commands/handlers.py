"""This binds each command whose code is in this package to its handler.

A handler is imported only when its command runs, so that no command pays for the imports of another. The layers above
have bindings of the same form for their own commands, which each surface passes to `run.run`.
"""

from teammates.commands.context import Handler
from teammates.commands.spec import Command


def handler_of(command: Command) -> Handler | None:
    handler: Handler | None = None
    match command.name:
        case "ask":
            from teammates.commands.sending import ask as handler
        case "tell":
            from teammates.commands.sending import tell as handler
        case "send":
            from teammates.commands.sending import send as handler
        case "reply":
            from teammates.commands.sending import reply as handler
        case "resolve":
            from teammates.commands.sending import resolve as handler
        case "cancel":
            from teammates.commands.sending import cancel as handler
        case "retry":
            from teammates.commands.sending import retry as handler
        case "allow":
            from teammates.commands.sending import allow as handler
        case "recv":
            from teammates.commands.reading import recv as handler
        case "wait":
            from teammates.commands.reading import wait as handler
        case "inbox":
            from teammates.commands.reading import inbox as handler
        case "pending":
            from teammates.commands.reading import pending as handler
        case "show":
            from teammates.commands.reading import show as handler
        case "tasks":
            from teammates.commands.reading import tasks as handler
        case "history":
            from teammates.commands.reading import history as handler
        case "events":
            from teammates.commands.reading import events as handler
        case "join" if "cli" in command.surfaces:
            from teammates.commands.joining import join as handler
        case "leave" if "cli" in command.surfaces:
            from teammates.commands.joining import leave as handler
        case "roster":
            from teammates.commands.membership import roster as handler
        case "status":
            from teammates.commands.membership import status as handler
        case "ping":
            from teammates.commands.membership import ping as handler
        case "label":
            from teammates.commands.membership import label as handler
        case "auto":
            from teammates.commands.membership import auto as handler
        case "pause":
            from teammates.commands.membership import pause as handler
        case "resume":
            from teammates.commands.membership import resume as handler
        case "budget":
            from teammates.commands.budgets import budget as handler
        case "attach":
            from teammates.commands.peers import attach as handler
        case "detach":
            from teammates.commands.peers import detach as handler
        case "peer":
            from teammates.commands.peers import peer as handler
        case "peers":
            from teammates.commands.peers import peers as handler
        case "discover":
            from teammates.commands.peers import discover as handler
        case "share":
            from teammates.commands.peers import share as handler
        case "watch":
            from teammates.commands.peers import watch as handler
        case "persona":
            from teammates.commands.joining import persona as handler
        case "claim":
            from teammates.commands.work import claim as handler
        case "release":
            from teammates.commands.work import release as handler
        case "claims":
            from teammates.commands.work import claims as handler
        case "decisions":
            from teammates.commands.work import decisions as handler
        case "search":
            from teammates.commands.work import search as handler
        case "repo":
            from teammates.commands.repository import repo as handler
        case "land":
            from teammates.commands.changes import land as handler
        case "diff":
            from teammates.commands.changes import diff as handler
        case "leave" if "slash" in command.surfaces:
            from teammates.commands.joining import leave_from_agent as handler
        case "net start":
            from teammates.commands.network import start as handler
        case "net stop":
            from teammates.commands.network import stop as handler
        case "net rotate":
            from teammates.commands.network import rotate as handler
        case "net remove":
            from teammates.commands.network import remove as handler
        case "invite":
            from teammates.commands.network import invite as handler
        case "mode":
            from teammates.commands.network import mode as handler
        case "broker":
            from teammates.commands.network import broker as handler
        case "team_send":
            from teammates.commands.tool_handlers import send as handler
        case "team_reply":
            from teammates.commands.tool_handlers import reply as handler
        case "team_resolve":
            from teammates.commands.tool_handlers import resolve as handler
        case "team_inbox":
            from teammates.commands.tool_handlers import inbox as handler
        case "team_roster":
            from teammates.commands.tool_handlers import roster as handler
        case "team_info":
            from teammates.commands.tool_handlers import info as handler
        case "team_label":
            from teammates.commands.tool_handlers import label as handler
        case "team_claim":
            from teammates.commands.tool_handlers import claim as handler
        case "team_land":
            from teammates.commands.tool_handlers import land as handler
        case "team_search":
            from teammates.commands.tool_handlers import search as handler
        case "team_leave":
            from teammates.commands.joining import leave_from_agent as handler
        case "team_wait":
            from teammates.commands.tool_handlers import wait as handler
    return handler
