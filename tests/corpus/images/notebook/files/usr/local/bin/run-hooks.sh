#!/bin/bash
# Sources the shell files in the directory $1, and runs its other programs.
for hook in "$1"/*; do
  if [[ $hook == *.sh ]]; then
    # shellcheck disable=SC1090
    source "$hook"
  elif [ -x "$hook" ]; then
    "$hook" || echo "$hook failed" >&2
  fi
done
