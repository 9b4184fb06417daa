"""Network namespaces keep the programs that tests run away from the computer's real network.

A namespace belongs to a thread, and to all the threads and processes that it starts afterwards. So it has no name
that could clash or be left behind.
"""

import ctypes
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

from demo.sandbox import PATH

CLONE_NEWNET = 0x40000000


def enter_new_network():
    """Move this thread to a new network that has only loopback."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot make a network namespace")
    subprocess.run(["ip", "link", "set", "lo", "up"], env={"PATH": PATH}, check=True)


def leave_network():
    """Move this thread to a new network for good. Returns an executor whose one thread has stayed behind."""
    outside = ThreadPoolExecutor(1)
    outside.submit(int).result()  # an executor starts its thread only when it is first given work
    enter_new_network()
    return outside


class Namespace:
    """One more network, which lasts as long as the thread that this object keeps in it."""

    def __init__(self):
        self._thread = ThreadPoolExecutor(1)
        self.inside(enter_new_network)
        self.id = self.inside(threading.get_native_id)

    def inside(self, function, *args, **options):
        """Call a function so that the sockets and processes that it makes are in the namespace."""
        return self._thread.submit(function, *args, **options).result()

    def sh(self, script):
        self.inside(subprocess.run, ["sh", "-ec", script], env={"PATH": PATH}, check=True)

    def close(self):
        self._thread.shutdown()
