"""STACP (Rahmani et al. 2020): MGMPFM with centres for working time and for leisure, times LRT."""

from typing import Any

from sidetrip.arrays import Array
from sidetrip.blocks.block import Block
from sidetrip.models.lrt import HourFactors
from sidetrip.models.mgmpfm import Mgmpfm
from sidetrip.signals.hours import HOURS

WORK_STARTS, WORK_ENDS = 8, 18


class Stacp(Mgmpfm, HourFactors):
    name = "stacp"
    reason = "Fits your taste and your hours, weighed by where you spend working and leisure time"

    def needs(self) -> set[str]:
        return {"times of day"}

    def fit(self, block: Block) -> Any:
        timed = block.checkins[block.checkins.slot >= 0]
        working = (timed.slot % HOURS >= WORK_STARTS) & (timed.slot % HOURS < WORK_ENDS)
        periods = [timed[rows].matrix(block.shape) for rows in (working, ~working)]
        return self.fit_poisson_factors(block.counts), self.fit_hour_factors(block, self.seed), periods

    def table(self, block: Block, fitted: Any, users: Array) -> Array:
        poisson, hourly, periods = fitted
        table = (poisson[0][users] @ poisson[1].T) * (hourly[0][users] @ hourly[1].T)
        return self.times_gaussians(block, table, users, periods)
