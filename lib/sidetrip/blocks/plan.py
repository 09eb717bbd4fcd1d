"""Which block each user belongs to. Users of one region share a block, so that it touches few POIs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sidetrip.arrays import Array, column, positions, ratio
from sidetrip.history.build import History
from sidetrip.history.users import teaches
from sidetrip.keys import fraction, scrambled

LEAST_WORK = 500_000
SAMPLE_REGIONS = 4


@dataclass(frozen=True)
class Plan:
    """Cells lie end to end on a line, each as long as its work. A user is a point in a cell; a block is a stretch."""

    cells: Array
    lengths: Array
    blocks: int
    sampled: Array
    """The share of each cell's users that take part."""
    cuts: tuple[int | None, ...] = (None,)
    """Each block is made once for each cut, from the check-ins before it."""

    @property
    def addresses(self) -> range:
        return range(self.blocks * len(self.cuts))

    def cut_of(self, address: int) -> int | None:
        return self.cuts[address % len(self.cuts)]

    def assign(self, users: pa.Table) -> Iterator[tuple[int, Array]]:
        """Each address with its users, as row numbers."""
        cell = positions(self.cells, column(users, "cell"))
        draw = fraction(scrambled(column(users, "user"), 1))
        taking_part = (cell >= 0) & (draw < self.sampled[cell])
        point = (np.cumsum(self.lengths) - self.lengths)[cell] + ratio(draw, self.sampled[cell]) * self.lengths[cell]
        block = np.minimum(point * self.blocks / self.lengths.sum(), self.blocks - 1).astype(np.int64)
        for number, cut in enumerate(self.cuts):
            rows = np.flatnonzero(taking_part if cut is None else taking_part & teaches(users, cut))
            for one in np.unique(block[rows]):
                yield int(one) * len(self.cuts) + number, rows[block[rows] == one]


def plan_for_all(history: History, everyone: bool = False) -> Plan:
    cells, work = history.work_by_cell.keys, history.work_by_cell.counts.astype(float)
    cores = min(history.work.engine.cores, math.ceil(work.sum() / LEAST_WORK))
    rounds = math.ceil(work.sum() / history.limits.block_work / cores)
    # Blocks that each hold the whole history are costly, and more of them would not be smaller.
    return Plan(cells, work, cores * (min(rounds, 2) if everyone else rounds), np.ones(len(cells)))


def plan_for_nobody(history: History, blocks: int) -> Plan:
    """Blocks without users of their own, in which models are fitted."""
    return Plan(history.work_by_cell.keys[:1], np.ones(1), blocks, np.zeros(1))


def plan_for_training(history: History, users: int, seed: int) -> Plan:
    """About this many users, at each cut. They come by whole cells, whose users have neighbours in common."""
    cells, teachers = history.teachers_by_cell.keys, history.teachers_by_cell.counts
    order = np.argsort(scrambled(cells, seed))
    wanted = teachers.astype(float)
    if teachers.sum() > users:
        # No one city may fill the sample, unless there are too few others.
        cap = users / SAMPLE_REGIONS
        while np.minimum(teachers, cap).sum() < users:
            cap *= 2
        offered = np.minimum(teachers, cap)[order]
        wanted[order] = np.clip(users - (np.cumsum(offered) - offered), 0, offered)
    work = wanted * history.work_by_cell.total() / history.listed_users
    blocks = math.ceil(work.sum() / history.limits.block_work)
    return Plan(cells, work, blocks, wanted / teachers, history.facts.cuts)
