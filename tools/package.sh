# shellcheck shell=bash
# Makes the packages, and tests them. ./dev sources this, and supplies `need`, `configure` and `compile`.

readonly package_targets=(linux-x86_64 wheel jar linux-arm64 windows-x86_64) # Windows last: its compiler may be too old
version=$(sed -n 's/^project(Tovrin VERSION \([0-9.]*\).*/\1/p' "${root:?}/CMakeLists.txt")

# With ccache, the wheel costs little after the archive for the same system.
share_compilation() {
  if type -P ccache >/dev/null; then export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache; fi
}

# make_archive TARGET EXTENSION CMAKE_FLAG...
make_archive() {
  local folder=build/$1 name=tovrin-$version-$1 format=(czf)
  [[ $2 != zip ]] || format=(cf --format=zip)
  configure "$folder" -DTOVRIN_BUNDLED=ON -DTOVRIN_LIBEDIT=OFF -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_INSTALL_DOCDIR=. "${@:3}"
  compile "$folder"
  rm -rf "${folder:?}/$name"
  cmake --install "$folder" --prefix "$folder/$name" --strip >/dev/null
  cp -R README.md docs "$folder/$name"
  (cd "$folder" && cmake -E tar "${format[0]}" "$root/dist/$name.$2" "${format[@]:1}" "$name")
}

package_linux-x86_64() {
  [[ $(uname -sm) == "Linux x86_64" ]] || die "this package is built on x86-64 Linux"
  need kotlin
  make_archive linux-x86_64 tar.gz -DTOVRIN_JNI=ON
}

package_linux-arm64() {
  need_cross_compiler
  need kotlin
  make_archive linux-arm64 tar.gz -DTOVRIN_JNI=ON -DCMAKE_TOOLCHAIN_FILE="${linux_toolchain:?}"
}

package_windows-x86_64() {
  need windows x86_64-w64-mingw32-g++
  make_archive windows-x86_64 zip -DCMAKE_TOOLCHAIN_FILE="$root/cmake/toolchains/windows.cmake"
}

package_wheel() {
  need wheel python auditwheel
  rm -rf build/wheel/*.whl
  CMAKE_BUILD_PARALLEL_LEVEL=${jobs:?} python -m pip wheel --quiet --disable-pip-version-check --no-deps . \
    --wheel-dir build/wheel -C build-dir=build/wheel -C cmake.define.TOVRIN_SOURCE_CACHE="${cache:?}/sources"
  # conda-forge's start-up code asks for x86-64-v2, for which manylinux has no tag.
  auditwheel repair --disable-isa-ext-check --wheel-dir dist build/wheel/*.whl
}

package_jar() {
  run_gradle bindings/kotlin jar
  cp "bindings/kotlin/build/libs/tovrin-$version.jar" dist
}

package() {
  local target
  (($# > 0)) || set -- "${package_targets[@]}"
  for target; do
    [[ " ${package_targets[*]} " == *" $target "* ]] || usage_error
  done
  need_build_tools
  share_compilation
  mkdir -p dist
  for target; do
    say "Packaging: $target"
    ("package_$target")
  done
  say "The packages are in dist/"
}

long_packages() {
  (package)
  need wine wine
  need windows
  need emulated qemu-aarch64
  files 'src/base/windows/*.cpp' | xargs -0 python3 tools/tidy.py --program "clang-tidy${llvm_suffix?}" \
    --build build/windows-x86_64 --passes "$cache/tidy" --jobs "$jobs"
  build_program
  pytest tests/packages
}
