# shellcheck shell=bash
# Shared by the scripts that install things.

fail() {
  echo "error: $*" >&2
  exit 1
}

as_root() {
  if [ "$(id -u)" -eq 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    fail "this needs root, and there is no sudo: $*"
  fi
}

# The basic tools may also have come from elsewhere, as a newer CMake often does.
is_installed() {
  case $1 in
    cmake | g++ | git | ninja-build) command -v "${1%-build}" >/dev/null && return ;;
    libgtest-dev | libgmock-dev | libbenchmark-dev)
      local name=${1#lib}
      [ ! -d "/usr/local/include/${name%-dev}" ] || return 0
      ;;
    libcli11-dev) [ ! -d /usr/local/include/CLI ] || return 0 ;;
    nlohmann-json3-dev) [ ! -d /usr/local/include/nlohmann ] || return 0 ;;
    libyaml-dev) [ ! -f /usr/local/include/yaml.h ] || return 0 ;;
  esac
  [ "$(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

# Installs those of the Debian or Ubuntu packages that are missing, and says which.
require_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so these must be installed already: $*"
    return
  fi
  local package missing=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  [ "${#missing[@]}" -gt 0 ] || return 0
  echo "Installing with apt-get: ${missing[*]}"
  as_root apt-get update -qq || echo "Some package lists could not be updated; trying with the rest."
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}" >/dev/null
}

# The mirror from which this machine gets Debian.
debian_mirror() {
  local mirror
  # shellcheck disable=SC2016 # apt-get expands it
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
  [ -n "$mirror" ] || fail "this step needs ROCm, or Debian with its package lists updated"
  echo "$mirror"
}
