#!/usr/bin/env bash
# For each PROGRAM:PACKAGE, installs the Debian package if the program is not on the PATH. That takes root.
set -euo pipefail

missing=()
for pair; do
  command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
done
if ((${#missing[@]})); then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
fi
