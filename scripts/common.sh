# shellcheck shell=bash
# Installing and building, for the scripts that source this file.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
build_dir=${NIMSIM_BUILD_DIR:-$root/build}
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# The Debian packages for each named purpose.
packages_for() {
  local purpose
  for purpose in "$@"; do
    case $purpose in
      program)
        echo g++ cmake ninja-build pkgconf libsystemc-dev libboost-dev libfmt-dev libisal-dev \
          libpcap-dev libtomlplusplus-dev nlohmann-json3-dev libcli11-dev zlib1g-dev \
          libjs-chart.js libssl-dev libspdlog-dev libcminpack-dev libprotozero-dev
        ;;
      tests)
        echo libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev \
          python3-pytest python3-scapy python3-jsonschema python3-ecdsa cmark-gfm tshark verilator time \
          libgrpc++-dev libprotobuf-dev protobuf-compiler python3-grpcio redfishtool openssl \
          dpkg-dev file
        ;;
      # Large, so the tests that need them are skipped where they are absent.
      integration)
        echo python3-pandas python3-selenium chromium chromium-driver fonts-dejavu-core \
          pngquant slurmctld slurmd slurm-client gtkwave valgrind
        ;;
      guest) echo qemu-system-x86 cpio xz-utils iproute2 libibverbs-dev ;;
      plot) echo chromium fonts-dejavu-core pngquant ;;
      lint) echo git clang-format-19 clang-tidy-22 flake8 mypy shellcheck ;;
      fuzz)
        echo python3 clang-19 libclang-rt-19-dev libboost-dev libfmt-dev libisal-dev libssl-dev \
          zlib1g-dev
        ;;
      cache) echo ccache ;;
      clang) echo clang-19 libclang-rt-19-dev llvm-19 ;;
      clean-root) echo git debootstrap ;;
    esac
  done
}

is_installed() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
}

# Away from Debian nothing is installed. This names the tools that are absent, and CMake the libraries.
require_tools() {
  local tool missing=()
  for tool in "${CXX:-c++}" cmake ninja pkg-config flock; do
    command -v "$tool" >/dev/null || missing+=("$tool")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "These tools are missing: ${missing[*]}" >&2
  echo "Install your distribution's equivalents of these Debian packages:" >&2
  packages_for "$@" >&2
  exit 1
}

# Installs whatever is missing for the named purposes, or says what that is and exits.
install_packages_for() {
  if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
    require_tools "$@"
    return
  fi

  local package missing=()
  for package in $(packages_for "$@"); do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  # Its derivatives have dpkg too, but not the same packages.
  if grep -qx ID=debian "${NIMSIM_OS_RELEASE:-/etc/os-release}" && command -v "${apt[0]}" >/dev/null; then
    echo "Installing ${missing[*]}" >&2
    # One unreachable source need not stop the install.
    "${apt[@]}" update >&2 </dev/null || true
    "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >&2 </dev/null && return 0
  fi
  echo "Some packages are missing and could not be installed. As root, run:" >&2
  echo "  apt-get install ${missing[*]}" >&2
  exit 1
}

# cocotb needs a later Verilator than Debian 12 has, so both come from conda-forge. The tests that
# need them run where NIMSIM_COCOTB names their folder.
install_cocotb() {
  local packages=(python=3.11 cocotb=2.0.1 verilator=5.052)
  export NIMSIM_COCOTB=${XDG_CACHE_HOME:-$HOME/.cache}/nimsim/cocotb
  [[ $(cat "$NIMSIM_COCOTB/installed" 2>/dev/null) != "${packages[*]}" ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is missing. It is needed to install ${packages[*]} from conda-forge." >&2
    exit 1
  fi
  echo "Installing ${packages[*]} in $NIMSIM_COCOTB" >&2
  rm -rf "$NIMSIM_COCOTB"
  micromamba create --quiet --yes --prefix "$NIMSIM_COCOTB" --override-channels \
    --channel conda-forge "${packages[@]}" >&2 </dev/null
  echo "${packages[*]}" >"$NIMSIM_COCOTB/installed"
}

# Takes CMake options. Prints only on failure.
configure() {
  local log
  # A variable, since -G would clash with a folder that was set up by hand.
  if ! log=$(CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} cmake -S "$root" -B "$build_dir" "$@" 2>&1); then
    echo "$log" >&2
    return 1
  fi
}

# Runs a command while no other script builds, with its output on standard error.
with_build_lock() {
  mkdir -p "$build_dir"
  (
    flock 9
    "$@"
  ) 9>"$build_dir/.lock" >&2 </dev/null
}
