# shellcheck shell=bash
# Builds and tests the Kotlin library and the Android app. ./dev sources this, and supplies `need` and `compile`.

# run_gradle PROJECT ARGUMENT...
run_gradle() (
  need kotlin gradle
  # conda-forge's Java does not know the certificates that were added to the system.
  local certificates=/etc/ssl/certs/java/cacerts
  [[ ! -f $certificates ]] || export JAVA_TOOL_OPTIONS="-Djavax.net.ssl.trustStore=$certificates ${JAVA_TOOL_OPTIONS:-}"
  gradle --project-dir "$1" --no-daemon --console=plain --max-workers "${jobs:?}" "${@:2}"
)

long_kotlin() {
  configure_with_bindings build
  compile build --target tovrin tovrin_jni
  run_gradle bindings/kotlin test
}

# Sets ANDROID_HOME, and `sdk_flags` for Gradle.
choose_android_sdk() {
  export ANDROID_HOME=${ANDROID_HOME:-${ANDROID_SDK_ROOT:-}}
  sdk_flags=(-Ptovrin.standInSdk=false)
  [[ -z $ANDROID_HOME ]] || return 0
  say "ANDROID_HOME is not set, so a stand-in takes the SDK's place"
  unset ANDROID_SDK_ROOT
  ANDROID_HOME=${cache:?}/stand-in-sdk-$(cksum <tools/stand_in_sdk/build.gradle.kts | cut -d ' ' -f 1)
  [[ -e $ANDROID_HOME/.ready ]] || run_gradle tools/stand_in_sdk writeSdk -Psdk="$ANDROID_HOME"
  sdk_flags=(-Ptovrin.standInSdk=true -Pandroid.builder.sdkDownload=false)
}

build_musl_server() (
  need build cmake ninja
  need musl
  configure_cross build/musl "${root:?}/cmake/toolchains/arm64_musl.cmake" -DTOVRIN_STATIC=ON \
    -DTOVRIN_{LIBRARY,VULKAN,OPENCL}=OFF
  compile build/musl --target tovrin
)

# build_apk GRADLE_TASK...
build_apk() {
  local server=musl
  if (find_ndk_toolchain) &>/dev/null || [[ -n ${ANDROID_NDK_HOME:-} ]]; then
    server=phone
    (build_phone)
  else
    say "There is no Android NDK, so the app will run models only on the CPU"
    build_musl_server
  fi
  choose_android_sdk
  run_gradle apps/android "${sdk_flags[@]}" -Ptovrin.server="$server" assembleRelease "$@"
  mkdir -p dist
  cp apps/android/app/build/outputs/apk/release/app-release.apk dist/tovrin.apk
  verify_apk dist/tovrin.apk
}

verify_apk() (
  local tools
  tools=$(compgen -G "$ANDROID_HOME/build-tools/*" | sort -V | tail -n 1)
  if [[ -x $tools/apksigner ]]; then PATH=$tools:$PATH; else need apk apksigner zipalign; fi
  need kotlin java
  apksigner verify "$1"
  zipalign -c 4 "$1"
  say "$1 is signed and aligned. Install it with: adb install $1"
)

long_android() {
  build_program
  build_apk testDebugUnitTest
  need emulated qemu-aarch64
  need apk aapt
  pytest tests/android
}
