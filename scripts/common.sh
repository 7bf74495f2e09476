# shellcheck shell=bash
# What the scripts share. KITTENS_BUILD_DIR moves the build, and CMAKE_BUILD_PARALLEL_LEVEL limits its jobs.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build_dir=${KITTENS_BUILD_DIR:-$root/build}
[[ $build_dir == /* ]] || build_dir=$PWD/$build_dir
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
cd "$root"

have() { command -v "$1" >/dev/null; }

# timed PHASE COMMAND...
timed() {
    local began=$SECONDS
    "${@:2}"
    echo "kittens: $1 took $((SECONDS - began)) s"
}

require() {
    for program in "$@"; do
        have "$program" || { echo "kittens: this needs $program, which is not on PATH" >&2; exit 1; }
    done
}

# Fails, without asking for a password, where Debian packages cannot be installed.
install_packages() {
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || as_root=(sudo -n "${as_root[@]}")
    have apt-get && "${as_root[@]}" apt-get update -qq && "${as_root[@]}" apt-get install -y -qq "$@"
}

# provide NAME HEADER PACKAGE, where NAME is the library's to CMake's FetchContent
provide() {
    [[ -d $build_dir/_deps/$1-src ]] && return
    "${CXX:-c++}" -E -x c++ - <<<"#include <$2>" &>/dev/null && return
    install_packages "$3" || echo "kittens: $3 cannot be installed, so CMake will download $1"
}

# configure PRESET
configure() {
    require cmake "${CUDACXX:-nvcc}"
    if [[ $1 != demo ]]; then
        provide googletest gtest/gtest.h libgtest-dev
        provide cli11 CLI/Version.hpp libcli11-dev
        provide nlohmann_json nlohmann/json.hpp nlohmann-json3-dev
    fi
    if have ninja; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
    cmake --preset "$1" -B "$build_dir" --log-level=WARNING >/dev/null
}

# build [TARGET...]
build() { cmake --build "$build_dir" --parallel "$jobs" --target "${@:-all}"; }
