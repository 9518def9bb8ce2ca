"""Writes a data set, as an init container would. It needs no GPU."""

import numpy

numpy.save("/tmp/pictures.npy", numpy.zeros((4, 3, 32, 32)))
print("The data set is ready.")
