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

provide_googletest() {
    [[ -d $build_dir/_deps/googletest-src ]] && return
    "${CXX:-c++}" -E -x c++ - <<<'#include <gtest/gtest.h>' &>/dev/null && return
    install_packages libgtest-dev || echo "kittens: GoogleTest cannot be installed, so CMake will download it"
}

# configure PRESET
configure() {
    require cmake "${CUDACXX:-nvcc}"
    [[ $1 == demo ]] || provide_googletest
    if have ninja; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
    cmake --preset "$1" -B "$build_dir" --log-level=WARNING >/dev/null
}

# build [TARGET...]
build() { cmake --build "$build_dir" --parallel "$jobs" --target "${@:-all}"; }
