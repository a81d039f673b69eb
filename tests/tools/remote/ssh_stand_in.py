"""Takes the place of `ssh` on the path. It runs $REAL_SSH with its arguments, or else their command on this machine.

With $CUT_AFTER it ends that as a lost connection does, after so many bytes have gone to the board.
"""

import os
import shlex
import subprocess
import sys
import threading
from pathlib import Path

real = shlex.split(os.environ.get("REAL_SSH", ""))
environment = os.environ | {"PLUMB_CACHE_DIR": os.environ["BOARD_CACHE"], "PATH": os.environ["BOARD_PATH"]}
command = [*real, *sys.argv[1:]] if real else ["sh", "-c", sys.argv[-1]]
child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=environment, cwd="/")
Path(os.environ["SSH_PID_FILE"]).write_text(f"{os.getpid()} {child.pid}")


def send():
    left = int(os.environ.get("CUT_AFTER", 2**60))
    while left > 0 and (piece := os.read(0, min(left, 1 << 16))):
        child.stdin.write(piece)
        left -= len(piece)
    if left == 0 and real:
        child.kill()
    child.stdin.close()


threading.Thread(target=send, daemon=True).start()
while piece := child.stdout.read(1 << 16):
    sys.stdout.buffer.write(piece)
    sys.stdout.flush()
os._exit(255 if "CUT_AFTER" in os.environ else child.wait() % 256)
