"""Forecasts demand."""
