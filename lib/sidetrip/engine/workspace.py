"""What every step of one job shares: the engine, a scratch folder, and its progress."""

import uuid
from dataclasses import dataclass, field

from pyspark.sql import DataFrame, SparkSession

from sidetrip.engine.session import Engine
from sidetrip.progress import Progress


@dataclass
class Workspace:
    engine: Engine
    scratch: str | None = None
    progress: Progress = field(default_factory=Progress)

    @property
    def spark(self) -> SparkSession:
        return self.engine.spark

    def stage(self, rows: DataFrame) -> DataFrame:
        return self.engine.stage(rows, self.scratch and f"{self.scratch}/{uuid.uuid4().hex[:12]}")
