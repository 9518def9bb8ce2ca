#!/usr/bin/env python
"""Replaces itself with the Jupyter front end that the variables choose."""

import os
import shlex
import sys

front_end = os.environ.get("JUPYTER_FRONT_END", "lab")
options = shlex.split(os.environ.get("NOTEBOOK_ARGS", ""))
os.execvp("jupyter", ["jupyter", front_end, *options, *sys.argv[1:]])
