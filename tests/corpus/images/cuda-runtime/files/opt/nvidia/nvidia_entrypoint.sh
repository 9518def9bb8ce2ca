#!/bin/bash
# Shows or runs each part of entrypoint.d in order, and then starts the container's command.
parts="$(dirname "${BASH_SOURCE[0]}")/entrypoint.d"
for part in "$parts"/*; do
  # shellcheck disable=SC1090
  case $part in
    *.txt) cat "$part" ;;
    *.sh) source "$part" ;;
  esac
done

if [ $# -eq 0 ]; then
  exec /bin/bash
else
  exec "$@"
fi
