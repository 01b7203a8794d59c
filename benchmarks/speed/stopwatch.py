"""Runs a command and writes its wall seconds, CPU seconds and peak bytes: stopwatch.py FILE PROGRAM [ARGUMENT...]

It is a process of its own because Linux counts a parent's memory into the peak of the child that it starts.
"""

import os
import sys
import time

if __name__ == "__main__":
    file, *command = sys.argv[1:]
    started = time.monotonic()
    _, status, used = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    wall, peak = time.monotonic() - started, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with open(file, "w") as figures:  # noqa: PTH123 - importing pathlib would add to the peak
        print(wall, used.ru_utime + used.ru_stime, peak, file=figures)
    sys.exit(os.waitstatus_to_exitcode(status))
