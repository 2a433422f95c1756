#!/bin/sh
# Install Seamline with no extras, under the newest Python here, and build with no other program on the PATH.
# The tests' own environment has every extra and one Python, so it would hide a missing or changed library.
set -eu
repository=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

for version in 3.13 3.12 3.11 3; do
    PYENV_VERSION=$version "python$version" -m venv venv 2>/dev/null && break
done
venv/bin/python -m pip install --quiet --no-compile "$repository"
timeout 300 env PATH="$scratch/venv/bin" SEAMLINE_CACHE=cache /bin/sh -eu <<EOF
python --version
python -c "
import importlib.util, pathlib, sys
sys.path.append('$repository/tests')
from support import speech, write_audio
assert not importlib.util.find_spec('torch')
for n, suffix in enumerate(['flac', 'wav'] * 2):
    write_audio(pathlib.Path(f'speech/{n // 2}/{n}.{suffix}'), speech(2, n, voice=n // 2))
"
seamline init speech --license cc0-1.0 --models none -o recipe.yaml
seamline build recipe.yaml -o release --workers 2
seamline verify release --deep
seamline score speech/0/0.flac speech/1/2.flac
EOF
