"""A process that clears up after a private Ray, even when the driver has been killed.

It reads process ids until its input closes, then ends those processes and removes the folder.
"""

import os
import shutil
import sys
import time
from contextlib import suppress

import psutil


def main(folder: str) -> None:
    processes = []
    for line in sys.stdin:
        with suppress(psutil.Error):
            processes.append(psutil.Process(int(line)))
    for process in processes:
        # psutil refuses if the id has passed to another process since.
        with suppress(psutil.Error):
            process.kill()
    for _ in range(30):  # A dying worker may write one more log.
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):
            break
        time.sleep(0.1)


if __name__ == "__main__":
    main(sys.argv[1])
