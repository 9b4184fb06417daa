"""Server-sent events, in which every provider streams its replies."""

import json


def sse(events, named=False):
    """The text of a stream of events. With `named`, each event is named after its `type`."""
    lines = []
    for event in events:
        if named:
            lines.append(f"event: {event['type']}\n")
        lines.append(f"data: {json.dumps(event)}\n\n")
    return "".join(lines)
