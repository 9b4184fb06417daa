"""A tethered program, and what it has started, ends with the last process that holds the tether."""

import subprocess
import sys

import psutil
import pytest

from demo.sandbox import alive, until
from teammates.system.tether import Tether

PROGRAM = ["/bin/sh", "-c", "trap '' TERM HUP; sleep 600 & echo $$ $!; wait"]
HOLDER = """
import os, signal, subprocess, sys
from teammates.system.tether import Tether
files = [open(os.devnull) for _ in range(20)]  # so that the tether's descriptors have two digits
tether = Tether()
subprocess.Popen(tether.command(sys.argv[2:]), **tether.options())
if sys.argv[1] == "at once":
    os.kill(os.getpid(), signal.SIGKILL)
if sys.argv[1] == "after exec":
    tether.share()
    os.execvp("cat", ["cat"])
signal.pause()
"""


def start_holder(sandbox, ends):
    return sandbox.spawn([sys.executable, "-c", HOLDER, ends, *PROGRAM], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


@pytest.mark.parametrize("ends", ["later", "after exec"])
def test_a_holder_that_is_killed_takes_the_program_and_its_children_with_it(sandbox, ends):
    holder = start_holder(sandbox, ends)
    processes = [psutil.Process(int(pid)) for pid in holder.stdout.readline().split()]
    if ends == "after exec":
        until(lambda: psutil.Process(holder.pid).name() == "cat", "the holder to turn into cat")
    assert [alive(process) for process in processes] == [True, True]
    holder.kill()
    until(lambda: not any(map(alive, processes)), "the program and its child to end")


def test_descendants_in_groups_of_their_own_end_too_if_that_is_asked_for():
    start = "import subprocess as s; child = s.Popen(['sleep', '600'], start_new_session=True); print(child.pid)"
    tether = Tether()
    argv = tether.command([sys.executable, "-uc", f"{start}; child.wait()"], with_descendants=True)
    with subprocess.Popen(argv, stdout=subprocess.PIPE, **tether.options()) as program:
        child = psutil.Process(int(program.stdout.readline()))
        tether.close()
    until(lambda: not alive(child), "the child to end")


def test_a_program_is_tied_from_its_first_moment(sandbox):
    holder = start_holder(sandbox, "at once")
    holder.communicate(timeout=30)  # its output ends only when the program and its child have ended
    assert holder.returncode == -9


def test_the_program_keeps_its_own_input_output_and_status():
    tether = Tether()
    argv = tether.command(["/bin/sh", "-c", "cat; exit 7"])
    done = subprocess.run(argv, input=b"hello", capture_output=True, timeout=30, **tether.options())
    tether.close()
    assert (done.stdout, done.returncode) == (b"hello", 7)
