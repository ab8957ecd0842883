"""System errors in the user's terms: no memory left, or no space."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator

from a3net.errors import InputError

_RAY_NEEDS = 8 << 20  # bytes
# torch, Ray and SQLite raise plain errors, and an error from a worker may arrive as text.
_NO_MEMORY = re.compile(
    "DefaultCPUAllocator|CUDA out of memory|std::bad_alloc|Storage size calculation overflowed"
    "|running low on memory|OutOfMemoryError"
)
_NO_SPACE = re.compile(
    "No space left on device|Disk quota exceeded|database or disk is full"
    "|No usable temporary directory"
)


def explain(error: BaseException) -> str | None:
    """What to tell the user, or None if the error is of another kind."""
    causes = list(_causes(error))
    if any(map(_is_out_of_memory, causes)):
        return (
            "There is not enough memory for this model or batch. Use a smaller model or "
            "train.batch_size, fewer --workers or trials at once, or a larger machine."
        )
    full = next(filter(_is_out_of_space, causes), None)
    if full is None:
        return None
    if isinstance(error, InputError):  # it has named the file already
        is_temporary = f"{_temporary()}/tmp" in str(error) and "TMPDIR" not in str(error)
        return f"{error} TMPDIR moves the temporary folder." if is_temporary else None
    file = getattr(full, "filename", None)
    return (
        f"There is no space left{f' for {file}' if file else ''}. Free some on the disk of the "
        f"workspace or output, or of the temporary folder{_temporary()}, which TMPDIR can move. "
        "Then start the same command again."
    )


def check_temporary_space(folder: str) -> None:
    """Without room for its logs, Ray waits for half a minute and then blames something else."""
    if shutil.disk_usage(folder).free < _RAY_NEEDS:
        raise InputError(
            f"The temporary folder {os.path.dirname(folder)} is full, and Ray needs "
            f"{_RAY_NEEDS >> 20} MB there. Free some space, or set TMPDIR to another short path."
        )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or _matches(error, (errno.ENOMEM,), _NO_MEMORY)


def _is_out_of_space(error: BaseException) -> bool:
    return _matches(error, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG), _NO_SPACE)


def _matches(error: BaseException, numbers: tuple[int, ...], words: re.Pattern[str]) -> bool:
    if isinstance(error, InputError):  # its text may quote the user's
        return False
    return getattr(error, "errno", None) in numbers or bool(words.search(str(error)))


def _temporary() -> str:
    try:
        return f" {tempfile.gettempdir()}"
    except OSError:
        return ""
