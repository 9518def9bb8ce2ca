#!/bin/bash
# Prepares the user's session, and starts the container's command in it.
# shellcheck disable=SC1091
set -e

say() {
  [ -n "${QUIET_START:-}" ] || echo "start.sh: $*"
}

if [ $# -gt 0 ]; then
  cmd=("$@")
else
  cmd=(bash)
fi

source /usr/local/bin/run-hooks.sh /usr/local/bin/start-notebook.d

if [ "$(id -u)" = 0 ]; then
  [ "${CHOWN_HOME:-no}" = no ] || chown -R "$NB_UID:$NB_GID" "/home/$NB_USER"
  source /usr/local/bin/run-hooks.sh /usr/local/bin/before-notebook.d
  say "starting ${cmd[*]} as $NB_USER"
  exec setpriv --reuid "$NB_UID" --regid "$NB_GID" --clear-groups "${cmd[@]}"
else
  [ -w "$HOME" ] || say "nothing can be saved in $HOME"
  source /usr/local/bin/run-hooks.sh /usr/local/bin/before-notebook.d
  say "starting ${cmd[*]}"
  exec "${cmd[@]}"
fi
