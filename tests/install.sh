#!/bin/sh
# The package works when installed from a built wheel and from a git URL, away from the checkout.
set -eu
checkout=$(pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"${PYTHON:-python3}" -m venv "$scratch/env"
cp examples/fills.csv "$scratch"
cd "$scratch"
env/bin/pip wheel --quiet --no-deps --wheel-dir wheels "$checkout"
for source in wheels/*.whl "git+file://$checkout"; do
    env/bin/pip install --quiet --constraint "$checkout/constraints.txt" "$source"
    env/bin/predecide predict fills.csv grams --model normal | grep "will be between"
    env/bin/pip uninstall --quiet --yes predecide
done
