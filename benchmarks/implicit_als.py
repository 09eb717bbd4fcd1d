"""Peer: the ALS of the `implicit` package, from a check-in CSV to each user's ten best unvisited POIs.

python benchmarks/implicit_als.py CHECKINS.csv OUT.parquet
"""

import sys

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

K = 10


def main(checkins: str, out: str) -> None:
    rows = pd.read_csv(checkins, usecols=["user_id", "poi_id"], dtype=str)
    user, user_ids = pd.factorize(rows.user_id)
    poi, poi_ids = pd.factorize(rows.poi_id)
    visits = csr_matrix((np.ones(len(rows), np.float32), (user, poi))).log1p()
    with threadpool_limits(1, "blas"):  # fitting has threads of its own; scoring wants those of BLAS
        model = AlternatingLeastSquares(factors=64, iterations=10, alpha=10, regularization=0.1, random_state=0)
        model.fit(visits, show_progress=False)
    best, _ = model.recommend(np.arange(len(user_ids)), visits, N=K)
    ranks = np.tile(np.arange(1, K + 1), len(user_ids))
    pd.DataFrame({"user_id": user_ids.repeat(K), "poi_id": poi_ids[best.ravel()], "rank": ranks}).to_parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
