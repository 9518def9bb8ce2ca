"""Grows a few trees in a worker. The driver itself never loads the engine."""

import ray


@ray.remote
def grow(rounds):
    import numpy
    import xgboost

    rows = xgboost.DMatrix(numpy.random.rand(64, 4), label=numpy.random.rand(64))
    return xgboost.train({"device": "cuda"}, rows, rounds).num_boosted_rounds()


ray.init(address="auto")
print("a worker grew", ray.get(grow.remote(2)), "trees")
