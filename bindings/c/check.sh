#!/usr/bin/env bash
# Installs the C library in a temporary folder, and there builds and runs the examples and the tests against it.
# It needs gcc, g++, gfortran, cmake, pkg-config, Open MPI and python3. Usage: check.sh [cpu|gpu]
set -euo pipefail
cd "$(dirname "$0")/../.."
device=${1:-cpu} built=$(realpath -m "${CARGO_TARGET_DIR:-target}/debug") work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Naming a test gives dependencies the features that they have in `cargo test`, so they are not compiled again.
cargo build --quiet --locked --features mpi --lib --bins --test mpi
bindings/c/install.sh --from "$built" "$work/prefix"
cp -r bindings/c/{examples,tests,bench} "$work"
cd "$work"

export PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig
read -ra flags <<<"$(pkg-config --cflags --libs quarkstream) -Wl,-rpath,$work/prefix/lib -lm"
strict=(-O1 -pedantic-errors -Wall -Wextra -Werror)
for source in tests/presets.c tests/contract.c bench/speed.c; do
    gcc -std=c99 "${strict[@]}" "$source" -o "$(basename "$source" .c)" "${flags[@]}" -ldl
done
g++ -std=c++11 "${strict[@]}" -x c++ examples/pion.c -o pion++ "${flags[@]}"
mpicc -std=c99 "${strict[@]}" examples/ranks.c -o ranks "${flags[@]}"
read -ra private <<<"$(pkg-config --static --libs-only-l quarkstream | sed s/-lquarkstream//)"
mpicc -std=c99 "${strict[@]}" examples/pion.c -o pion-static -Iprefix/include \
    prefix/lib/libquarkstream.a "${private[@]}"
FFLAGS="-std=f2018 -Wall -Werror" cmake -S examples -B cmake -DCMAKE_PREFIX_PATH="$work/prefix" >/dev/null
cmake --build cmake >/dev/null

./presets "$device"
./contract "$device"
mpirun --oversubscribe --allow-run-as-root --timeout 60 -n 4 ./ranks "$device"

"$built/quarkstream" generate --dims 4x4x6x8 --beta 5.8 --sweeps 3 --device cpu -o field.lime >/dev/null 2>&1
"$built/quarkstream" solve field.lime --kappa 0.12 --device "$device" --json >wanted.json 2>/dev/null
for program in cmake/pion cmake/pion-fortran ./pion++ ./pion-static; do
    "$program" field.lime 0.12 "$device" | python3 -c '
import json, math, sys
got, wanted = [float(line.split()[1]) for line in sys.stdin], json.load(open("wanted.json"))["pion"]
assert len(got) == len(wanted) and all(math.isclose(a, b, rel_tol=1e-7) for a, b in zip(got, wanted)), (got, wanted)'
    echo "$program gives the command's correlator"
done
# This compares arrays on the GPU with arrays on the host.
[[ $device == cpu ]] || ./speed field.lime 0.12 "$device"
