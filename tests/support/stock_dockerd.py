"""Runs Debian's dockerd in the directory argv[1], with the image argv[2], until stdin ends.

It is a program of its own because `private_host` leaves its process without cgroups.
"""

import sys
from pathlib import Path

from engines import STOCK_DOCKER, docker
from harness import enter_private_namespaces
from private_host import private_host

if __name__ == "__main__":
    home = Path(sys.argv[1])
    (home / "cgroups").mkdir()
    enter_private_namespaces()
    with private_host(home / "cgroups"), docker(home, STOCK_DOCKER) as client:
        client("load", "-i", sys.argv[2])
        print("ready", flush=True)
        sys.stdin.read()
