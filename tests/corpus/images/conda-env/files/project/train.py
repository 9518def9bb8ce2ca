"""Grows a few trees on random rows."""

import numpy
import xgboost

rows = xgboost.DMatrix(numpy.random.rand(64, 4), label=numpy.random.rand(64))
model = xgboost.train({"device": "cuda"}, rows, num_boost_round=2)
print("xgboost", xgboost.__version__, "grew", model.num_boosted_rounds(), "trees")
