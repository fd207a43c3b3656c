# shellcheck shell=bash
# Builds for ARM64 and tests under QEMU. ./dev sources this, and supplies `need`, `configure` and `compile`.

readonly linux_toolchain=${root:?}/cmake/arm64_linux.cmake
readonly android_api=28 # Android 9, the first with Vulkan 1.1

# configure_cross FOLDER TOOLCHAIN_FILE CMAKE_FLAG...
configure_cross() {
  CXX=$2 configure "$1" -DCMAKE_TOOLCHAIN_FILE="$2" -DTOVRIN_SOURCE_CACHE="${cache:?}/sources" \
    -DTOVRIN_DOWNLOADS=OFF -DTOVRIN_LIBEDIT=OFF "${@:3}"
}

need_cross_compiler() {
  need build cmake ninja
  need arm64 aarch64-linux-gnu-g++ python3
}

# Keeps the options that `./dev test` left in build/arm64.
build_arm64() {
  need_cross_compiler
  configure_cross build/arm64 "$linux_toolchain" -DTOVRIN_STATIC=ON -DTOVRIN_VULKAN=OFF -DTOVRIN_OPENCL=OFF "$@"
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
  configure_cross "$@" -DANDROID_ABI=arm64-v8a -DANDROID_PLATFORM="android-$android_api" -DANDROID_STL=c++_static
  compile "$1" --target tovrin
}

build_phone() {
  local toolchain
  toolchain=$(find_ndk_toolchain)
  build_for_gpus build/phone "$toolchain"
}
