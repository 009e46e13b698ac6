"""The `hutch` command of a wheel, which starts the program that the wheel carries."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    """Replaces this process with the program."""
    # Python ignores these, and a program inherits that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "hutch", ["hutch", *sys.argv[1:]])


if __name__ == "__main__":
    main()
