"""This module chooses the transport for a mode. Each is imported only when used, since its library is large."""

from teammates.net.transport import Setup, Transport


def open_transport(setup: Setup) -> Transport:
    match setup.settings.mode:
        case "broker":
            from teammates.net.broker import Broker

            return Broker(setup)
        case "mesh":
            from teammates.net.mesh import Mesh

            return Mesh(setup)
        case "swim":
            from teammates.net.swim import Swim

            return Swim(setup)
