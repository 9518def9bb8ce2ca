"""Makes up past sales. Run as a module, it counts them, and needs no engine."""

import numpy


def recent_sales():
    return numpy.random.rand(64, 4), numpy.random.rand(64)


if __name__ == "__main__":
    print(len(recent_sales()[1]), "days of sales")
