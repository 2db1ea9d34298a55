#!/usr/bin/env bash
# Install the real MindSpore Lite 2.0.0 runtime and converter, which PyPI has for Python 3.7 on x86-64 Linux only,
# and print the path of the interpreter that has them. Set MSLITE_HOME to choose the folder.
set -euo pipefail
home=${MSLITE_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/mslite-reference}
if ! "$home/bin/python" -c 'import mindspore_lite' 2>/dev/null; then
  python37=$(ls "$HOME"/.pyenv/versions/3.7*/bin/python 2>/dev/null | head -1 || true)
  if [ -n "$python37" ]; then
    "$python37" -m venv "$home"
  elif command -v micromamba; then
    micromamba create -y -q -p "$home" -c conda-forge python=3.7 pip
  else
    echo "The real runtime needs Python 3.7: install it with pyenv, or install micromamba."
    exit 1
  fi >&2
  "$home/bin/python" -m pip install -q mindspore-lite==2.0.0 numpy >&2
fi
echo "$home/bin/python"
