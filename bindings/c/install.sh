#!/usr/bin/env bash
# Builds the C library, and installs it with its header and its pkg-config and CMake files.
set -euo pipefail

usage() {
    echo "usage: $0 [--mpi | --from FOLDER] PREFIX
  --mpi          build for the MPI whose mpicc is on the path
  --from FOLDER  build nothing, and take the libraries that cargo has left in FOLDER" >&2
    exit 2
}

features=() built=
case "${1-}" in
    --mpi) features=(--features mpi) && shift ;;
    --from) built=${2-} && shift 2 || usage ;;
esac
[[ $# == 1 && -n $1 && $1 != -* ]] || usage
prefix=$1 here=$(cd "$(dirname "$0")" && pwd)

# A prefix that cannot be written is better found before the build than after it.
mkdir -p "$prefix"/{include,lib/pkgconfig,lib/cmake/quarkstream}
if [[ -z $built ]]; then
    target=${CARGO_TARGET_DIR:-$here/../../target}
    cargo build --release --locked --manifest-path "$here/Cargo.toml" --target-dir "$target" "${features[@]}"
    built=$target/release
fi

version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$here/../../Cargo.toml")
abi=${version%.*}
fill() { sed "s/@VERSION@/$version/g; s/@ABI@/$abi/g" "$here/packaging/$1.in" >"$prefix/lib/$2/$1"; }

install -m 755 "$built/libquarkstream_c.so" "$prefix/lib/libquarkstream.so.$abi"
ln -sf "libquarkstream.so.$abi" "$prefix/lib/libquarkstream.so"
install -m 644 "$built/libquarkstream_c.a" "$prefix/lib/libquarkstream.a"
install -m 644 "$here/include/quarkstream.h" "$prefix/include"
fill quarkstream.pc pkgconfig
fill quarkstream-config.cmake cmake/quarkstream
fill quarkstream-config-version.cmake cmake/quarkstream
echo "Installed quarkstream $version in $prefix"
