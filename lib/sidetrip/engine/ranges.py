"""Range partitioning by work: rows that lie close together share a block, and all blocks take about as long."""

import math
from dataclasses import dataclass

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sidetrip.arrays import column

SAMPLE_ROWS = 100_000
LEAST_WORK = 500_000
"""Less than this is not worth a core of its own."""


@dataclass(frozen=True)
class Budget:
    work: int
    """The most for one block."""
    cores: int
    most_rounds: float = math.inf

    def blocks(self, work: float) -> int:
        """A multiple of the cores, so that none idles through the last round."""
        cores = max(1, min(self.cores, math.ceil(work / LEAST_WORK)))
        return cores * int(min(max(1, math.ceil(work / self.work / cores)), self.most_rounds))


@dataclass(frozen=True)
class Ranges:
    boundaries: tuple[float, ...]
    """The `position` at which each block but the first begins."""

    @classmethod
    def of(cls, rows: DataFrame, key: str, count: int, work: Column, budget: Budget) -> "Ranges":
        """From a sample of the rows, of which there are about `count`. `key` is a hash."""
        stride = count // SAMPLE_ROWS + 1
        sample = rows.where(F.pmod(F.col(key), F.lit(stride)) == 0).select(
            "position", work.cast("double").alias("work")
        )
        found = sample.toArrow().sort_by("position")
        if not len(found):
            return cls(())
        done = np.cumsum(column(found, "work")) * stride
        blocks = budget.blocks(done[-1])
        ends = np.searchsorted(done, done[-1] * np.arange(1, blocks) / blocks)
        return cls(tuple(np.unique(column(found, "position")[ends]).tolist()))

    @property
    def blocks(self) -> int:
        return len(self.boundaries) + 1

    @property
    def block(self) -> Column:
        """A row's block, by a binary search of its `position`."""

        def among(low: int, high: int) -> Column:
            if low == high:
                return F.lit(low)
            middle = (low + high) // 2
            return F.when(F.col("position") < self.boundaries[middle], among(low, middle)).otherwise(
                among(middle + 1, high)
            )

        return among(0, self.blocks - 1).alias("block")
