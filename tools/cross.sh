# shellcheck shell=bash
# Builds for ARM64 and tests under QEMU. ./dev sources this, and supplies `need`, `configure` and `compile`.

readonly linux_toolchain=${root:?}/cmake/toolchains/arm64_linux.cmake
readonly android_api=28 # Android 9, the first with Vulkan 1.1

# configure_cross FOLDER TOOLCHAIN_FILE CMAKE_FLAG...: the file picks the compiler. As CXX, it only marks the folder.
configure_cross() {
  CXX=$2 configure "$1" -DCMAKE_TOOLCHAIN_FILE="$2" -DTOVRIN_DOWNLOADS=OFF -DTOVRIN_LIBEDIT=OFF "${@:3}"
}

need_cross_compiler() {
  need build cmake ninja
  need arm64 aarch64-linux-gnu-g++ python3
}

# Keeps the options that `./dev test` left in build/arm64.
build_arm64() {
  need_cross_compiler
  configure_cross build/arm64 "$linux_toolchain" -DTOVRIN_STATIC=ON -DTOVRIN_LIBRARY=OFF -DTOVRIN_VULKAN=OFF -DTOVRIN_OPENCL=OFF "$@"
  compile build/arm64 --target tovrin
}

# The NDK's toolchain file: of the NDK that a variable names, or else of the newest in the SDK.
find_ndk_toolchain() {
  local ndk=${ANDROID_NDK_HOME:-${ANDROID_NDK_ROOT:-${ANDROID_NDK:-}}} sdk=${ANDROID_HOME:-${ANDROID_SDK_ROOT:-}}
  [[ -n $ndk || -z $sdk ]] || ndk=$(compgen -G "$sdk/ndk/*" | sort -V | tail -n 1) || true
  [[ -n $ndk ]] || die "there is no Android NDK. Install r27 or later, and set ANDROID_NDK_HOME to its folder." \
    "./dev arm64 needs none, and runs on the CPU"
  [[ -f $ndk/build/cmake/android.toolchain.cmake ]] ||
    die "$ndk is not an Android NDK: it has no build/cmake/android.toolchain.cmake. Set ANDROID_NDK_HOME"
  echo "$ndk/build/cmake/android.toolchain.cmake"
}

# build_for_gpus FOLDER TOOLCHAIN_FILE CMAKE_FLAG...: linked dynamically, so that it can load a driver.
build_for_gpus() {
  need_build_tools
  configure_cross "$@"
  compile "$1" --target tovrin
}

build_phone() {
  local toolchain
  toolchain=$(find_ndk_toolchain)
  build_for_gpus build/phone "$toolchain" -DANDROID_ABI=arm64-v8a -DANDROID_PLATFORM="android-$android_api" \
    -DANDROID_STL=c++_static
}

# The second build stands in for the NDK's. It differs from the first in few files, and ccache supplies the rest.
build_arm64_for_tests() {
  local flags=(-DTOVRIN_TESTS=ON -DTOVRIN_WERROR=ON -DCMAKE_CXX_COMPILER_LAUNCHER="$(type -P ccache)"
    -DCMAKE_C_COMPILER_LAUNCHER="$(type -P ccache)")
  need emulated qemu-aarch64
  build_arm64 "${flags[@]}"
  compile build/arm64 --target hosted_checks
  build_for_gpus build/arm64-gpu "$linux_toolchain" "${flags[@]}"
  compile build/arm64-gpu --target crashing_loader refusing_driver
}

# Like Bochs, the cross compiler and QEMU come only from Debian and Ubuntu.
test_on_arm64() (
  say "ARM64 under QEMU"
  if ! type -P apt-get >/dev/null && ! type -P aarch64-linux-gnu-g++ >/dev/null; then
    say "Skipped: there is no aarch64-linux-gnu-g++"
    return
  fi
  build_arm64_for_tests
  pytest tests/cli/test_arm64.py -k kernels_match &
  beside_last_job pytest tests/cli/test_arm64.py -k 'not kernels_match'
)

long_arm64() {
  build_arm64_for_tests
  compile build/arm64 --target base_test quant_test tokenizer_test formats_test backends_test
  unit_tests build/arm64 --tests-regex '^(base|quant|tokenizer|formats|backends)'
  export TOVRIN=$root/build/arm64/tovrin TOVRIN_EMULATOR="qemu-aarch64 -cpu max"
  pytest tests/cli/test_logits.py tests/cli/test_numerics.py tests/cli/test_tokenize.py
  pytest tests/long/test_huge_matrix.py -k cpu
}
