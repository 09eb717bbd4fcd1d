"""Locks that free themselves when their holder dies, so that a killed run needs no clean-up."""

import fcntl
import os
import random
import threading
import time
import uuid
from contextlib import suppress
from typing import Protocol

from sidetrip.engine.files import File, Files, LocalFiles, is_remote

HEARTBEAT_SECONDS = 10
EXPIRY_SECONDS = 60


class Lease(Protocol):
    def acquire(self) -> bool:
        """Take the lease if no live process holds it."""

    def renew(self) -> bool:
        """Whether the lease is still this process's own."""

    def release(self) -> None: ...


def lease(files: Files, path: str) -> Lease:
    return HeartbeatLease(files, path) if is_remote(path) else FileLock(path)


def acquire_within(wanted: Lease, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not wanted.acquire():
        if time.monotonic() >= deadline:
            return False
        time.sleep(random.uniform(0.2, 1))
    return True


class FileLock:
    def __init__(self, path: str) -> None:
        self._path = path

    def acquire(self) -> bool:
        while True:
            try:
                LocalFiles().make_private(os.path.dirname(self._path))
                self._file = os.open(self._path, os.O_CREAT | os.O_RDWR, 0o666)
            except FileNotFoundError:  # the last holder has just removed the empty folder
                continue
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(self._file)
                return False
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(self._file), os.stat(self._path)):
                    return True
            os.close(self._file)

    def renew(self) -> bool:
        return True

    def release(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)
            os.rmdir(os.path.dirname(self._path))
        os.close(self._file)


class HeartbeatLease:
    """For object stores, which have no locks but list what was written at once.

    Each claimant writes a file and then lists the others, so two at the same moment both see a rival and step back.
    Ages are told by the store's own clock.
    """

    def __init__(self, files: Files, path: str) -> None:
        self._files, self._folder, self._name = files, path, uuid.uuid4().hex
        self._own = f"{path}/{self._name}"
        self._renewing = threading.Lock()

    def _claims(self) -> tuple[File | None, list[File]]:
        """This one's claim, and those of its rivals."""
        claims = self._files.under(self._folder) or []
        own = next((claim for claim in claims if claim.path.endswith(self._name)), None)
        return own, [claim for claim in claims if claim is not own]

    def acquire(self) -> bool:
        self._files.write(self._own, b"")
        own, rivals = self._claims()
        if own is None or any(own.modified - claim.modified < EXPIRY_SECONDS for claim in rivals):
            self._files.remove(self._own)
            return False
        for claim in rivals:
            self._files.remove(claim.path)
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._heart.start()
        return True

    def renew(self) -> bool:
        with self._renewing:
            last, _ = self._claims()
            if last is None:
                return False
            self._files.write(self._own, b"")
            own, rivals = self._claims()
            # A rival that saw the claim expired may not have removed it yet.
            if own is None or (rivals and own.modified - last.modified >= EXPIRY_SECONDS):
                self._files.remove(self._own)
                return False
            return True

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            with suppress(Exception):  # the lease outlasts several missed beats
                self.renew()

    def release(self) -> None:
        self._released.set()
        self._heart.join()
        self._files.remove(self._own)
        self._files.prune(self._folder)
