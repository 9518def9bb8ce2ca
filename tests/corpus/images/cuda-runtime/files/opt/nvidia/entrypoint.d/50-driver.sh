# shellcheck shell=bash
if ! ldconfig -p | grep -q 'libcuda\.so\.1'; then
  echo "No driver was mounted, so make sure that the pod asks for a GPU." >&2
  export DRIVER_IS_MISSING=1
fi
