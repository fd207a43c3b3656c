# shellcheck shell=bash
# Installs the groups of packages.txt for ./dev, which sets $root. Works with bash 3.2, which macOS has.

cache=${XDG_CACHE_HOME:-${HOME:-${root:?}/build}/.cache}/tovrin
conda=$(type -P micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}" | sed -n 1p) || true
setup=${TOVRIN_SETUP:-}
llvm_suffix=""
if [[ -z $setup ]]; then
  if [[ -n $conda ]]; then
    setup=conda
  elif type -P apt-get dpkg-query >/dev/null; then
    setup=apt
  else
    setup=system
  fi
fi

say() { printf '==> %s\n' "$*" >&2; }
die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# packages GROUP COLUMN native|pypi
packages() {
  awk -v group="$1" -v column="$2" -v kind="$3" '
    { sub(/\r$/, ""); name = $column; pypi = sub(/^pypi:/, "", name) }
    $1 == group && name != "-" && pypi == (kind == "pypi") { print name }' "$root/tools/packages.txt"
}

# use_environment GROUP MAKE NATIVE PYPI: puts an environment on PATH, making it first if need be. Its folder is named
# after its pins, so clones share it and a changed pin gives a new one.
use_environment() {
  local group=$1 make=$2 native=$3 pypi=$4
  prefix=$cache/$setup-$group-$(cksum <<<"$(uname -m) $native $pypi" | cut -d ' ' -f 1)
  if [[ ! -e $prefix/.ready ]]; then
    mkdir -p "$cache"
    (
      if type -P flock >/dev/null; then flock 9; fi
      [[ ! -e $prefix/.ready ]] || exit 0
      say "Installing the $group packages in $prefix"
      rm -rf "$prefix"
      "$make" "$native"
      [[ -z $pypi ]] || xargs "$prefix/bin/python" -m pip install --quiet --disable-pip-version-check <<<"$pypi"
      touch "$prefix/.ready"
    ) 9>"$prefix.lock"
  fi
  export PATH=$prefix/bin:$PATH
}

make_conda_environment() {
  xargs "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge <<<"$1" ||
    die "$conda failed. Try again, or set TOVRIN_SETUP to apt or system"
}

make_python_environment() {
  apt_install python3-venv
  /usr/bin/python3 -m venv "$prefix"
}

as_root() {
  if [[ $EUID == 0 ]]; then
    "$@"
  else
    type -P sudo >/dev/null || die "there is no sudo. As root, run: $*"
    sudo "$@"
  fi
}

is_installed() { [[ $(dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]; }

apt_update() {
  [[ -n ${apt_updated:-} ]] || as_root apt-get update -qq || say "Some package lists are out of date"
  apt_updated=yes
}

# apt_install NAMES: asks for root only if one is missing.
apt_install() {
  local package missing=()
  for package in $1; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  say "Installing ${missing[*]}"
  apt_update
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

choose_llvm() {
  local version
  is_installed clang-format-22 || [[ -n $(apt-cache pkgnames clang-format-) ]] || apt_update
  for version in 22 21 20 19 18; do
    llvm_suffix=-$version
    [[ -z $(apt-cache pkgnames "clang-format$llvm_suffix") ]] || return 0
  done
  die "this distribution has no LLVM 18 to 22. Install micromamba, and ./dev will use conda-forge's"
}

# need GROUP PROGRAM...: installs a group and checks for its programs. CMake checks for libraries.
need() {
  local group=$1 native pypi program absent=""
  shift
  case $setup in
    conda)
      [[ -n $conda ]] || die "TOVRIN_SETUP is conda, but there is no micromamba, mamba or conda"
      native=$(packages "$group" 2 native)
      if [[ -n $native ]]; then
        use_environment "$group" make_conda_environment "$native" "$(packages "$group" 2 pypi)"
        [[ $group != build ]] || export CXX=$prefix/bin/c++ CMAKE_PREFIX_PATH=$prefix
        [[ $group != kotlin ]] || export JAVA_HOME=$prefix/lib/jvm
        [[ ! $group =~ ^(shaders|server|unit)$ ]] || export CMAKE_PREFIX_PATH=$CMAKE_PREFIX_PATH:$prefix
      elif type -P apt-get >/dev/null; then
        apt_install "$(packages "$group" 3 native)"
      fi
      ;;
    apt)
      native=$(packages "$group" 3 native)
      pypi=$(packages "$group" 3 pypi)
      [[ $native != *@LLVM@* ]] || choose_llvm
      apt_install "${native//-@LLVM@/$llvm_suffix}"
      [[ -z $pypi ]] || use_environment "$group" make_python_environment "$(/usr/bin/python3 -V 2>&1)" "$pypi"
      [[ $group != build ]] || export CXX=${CXX:-/usr/bin/g++}
      ;;
    system) export CXX=${CXX:-c++} ;;
    *) die "TOVRIN_SETUP is \"$setup\". Expected conda, apt or system" ;;
  esac
  for program; do
    [[ ! $program =~ ^(clang|llvm-) ]] || program=$program$llvm_suffix
    type -P "$program" >/dev/null || absent+=" $program"
  done
  [[ -z $absent ]] || die "install these and try again:$absent. tools/packages.txt lists the $group group"
}
