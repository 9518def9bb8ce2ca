"""Fits the trees."""

import xgboost as xgb

from forecast.history import recent_sales


def fit(rounds):
    features, sales = recent_sales()
    return xgb.train({"device": "cuda"}, xgb.DMatrix(features, label=sales), rounds)
