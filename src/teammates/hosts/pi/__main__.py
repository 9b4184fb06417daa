import os

from teammates.hosts.pi.host import PiHost

host = PiHost(os.getcwd())
os.environ.pop("TEAM_NAME", None)  # outside a team, `/team` speaks as the human, never as the member that started Pi
host.serve()
