"""Failures that the user can act on, each with its exit status."""


class SidetripError(Exception):
    """Shown as a message, without a traceback."""

    exit_status = 1


class InputError(SidetripError):
    """Bad arguments, config or input."""

    exit_status = 2


class HeldBack(SidetripError):
    """A gate kept the run from publishing; the earlier lists stand."""

    exit_status = 3


def summary_of(error: BaseException) -> str:
    """An error in a line or two. An engine's own errors come with pages of stack frames."""
    if isinstance(error, SidetripError):
        return str(error)
    lines = [line.strip() for line in str(error).splitlines() if line.strip() and not line.startswith(("\t", "  "))]
    causes = [line for line in lines if line.startswith("Caused by")] or lines[-1:]
    return f"{type(error).__name__}: {' '.join(dict.fromkeys(lines[:1] + causes[-1:]))}"[:1000]
