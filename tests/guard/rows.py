"""Rows for the guard to judge, with no store behind them."""

from teammates.protocol.messages import Message
from teammates.protocol.rows import MemberRow, Offer


def member(key="bo", **fields):
    return MemberRow(**{"key": key, "name": key, "handle": key} | fields)


def agent(key="bo", **fields):
    return member(key, **{"seat": "1-a", "harness": "test"} | fields)


def message(kind="task", author="ana", **fields):
    return Message("m", author, ("bo",), kind, "text", "thread", 0, author, **fields)


def offer(lane, **fields):
    usual = {"sender": "ana", "recipient": "bo", "kind": "task", "request": True, "progress": "queued", "since": 1000}
    return Offer(lane=lane, **usual | fields)
