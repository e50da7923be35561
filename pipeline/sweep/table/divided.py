"""A table with its rows divided for validation. A linear model and a function both start here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pipeline.core.arrays import Matrix
from pipeline.data.dataset import Dataset
from pipeline.data.expansion.learning import Expander
from pipeline.data.fingerprint import fingerprint
from pipeline.data.spec import DataSpec
from pipeline.data.splitting.splitters import Splitter, divide
from pipeline.data.splitting.wild import WildCell, tame
from pipeline.results.schema import Origin
from pipeline.sweep.table.workload import Workload


@dataclass(frozen=True, eq=False)
class DividedTable:
    spec: DataSpec
    data: Dataset
    workload: Workload

    @classmethod
    def of(cls, spec: DataSpec, data: Dataset, splitter: Splitter) -> Self:
        classes, rows = data.encoder.classes or (), data.train
        partition = divide(splitter, rows, bool(classes), spec.seed)
        expander = Expander(spec.expand, data.encoder, rows)
        keys = spec.scale, spec.intercept, data.exempt
        return cls(spec, data, Workload(rows, expander, classes, partition, *keys))

    @cached_property
    def tamed_test(self) -> tuple[Matrix, list[WildCell]]:
        """The test rows as a refit takes them, and the cells that were moved for that."""
        return tame(self.data.test.X, *self.workload.full.span)


def origin_of(dataset: int, tables: Sequence[DividedTable]) -> Origin:
    """A sweep over `data.drop` has several tables in one data set."""
    data, partitions = tables[0].data, {each.data: each.workload.partition for each in tables}
    prints = [fingerprint(*pair) for pair in partitions.items()]
    return {
        "dataset": dataset,
        "name": data.name,
        "source": data.origin,
        "fingerprint": data.fingerprint,
        "digests": {key: "+".join(sorted({each[key] for each in prints})) for key in prints[0]},
        "n_rows": len(data.train.y) + len(data.test.y),
    }
