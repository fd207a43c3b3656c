# shellcheck shell=bash
# Tests the GPU back ends on devices that are software. ./dev sources this.

: "${root:?}" "${cache:?}" "${setup:?}" "${prefix:=}" "${jobs:?}"

readonly not_vulkan='*/half*:*/image*:OpenCl/*:Oclgrind*'

# Leaves the programs that follow only lavapipe, under the validation layer. Compiling its pipelines is what takes time.
use_lavapipe() {
  local share=/usr/share
  need vulkan
  if [[ $setup == conda ]]; then
    share=$prefix/share
    export TOVRIN_VULKAN_LIBRARY=$prefix/lib/libvulkan.so.1 VK_LAYER_PATH=$share/vulkan/explicit_layer.d
  fi
  VK_DRIVER_FILES=$(compgen -G "$share/vulkan/icd.d/lvp_icd*.json" | paste -s -d :) || die "install Mesa's lavapipe"
  export VK_DRIVER_FILES TOVRIN_VULKAN_VALIDATE=1 TOVRIN_GPU_TRIALS=0 GALLIVM_PERF=nopt LP_NATIVE_VECTOR_WIDTH=256
  export MESA_SHADER_CACHE_DIR=$cache/mesa
}

# gpu_tests FOLDER FILTER: one share for each job.
gpu_tests() {
  seq 0 $((jobs - 1)) | xargs -P "$jobs" -I @ env GTEST_TOTAL_SHARDS="$jobs" GTEST_SHARD_INDEX=@ \
    timeout 3600 "$1/tests/gpu_test" --gtest_brief=1 --gtest_filter="$2"
}

# Lavapipe's subgroups are as wide as its vectors. It takes seconds to compile a product, so this takes each format once
# in each shader, and each op in a few formats. long_gpu takes every row.
sample_gpu_kernels() {
  local bits
  gpu_tests build "-$not_vulkan:Radv*:*/matrix_linear*:*_gated_linear*:*_experts*"
  gpu_tests build '*/matrix_linear_F16*:*/matrix_linear_Q4_K*:*/int_dot*_IQ3_XXS*:*/plain*_Q4_K*:*/subgroup*'
  for bits in 128 512; do
    LP_NATIVE_VECTOR_WIDTH=$bits gpu_tests build 'Device.*:*/subgroup*:*/matrix*:*/int_dot_linear_Q4_K*-*_F16*:*_BF16*'
  done
}

test_on_lavapipe() (
  say "GPU kernels on lavapipe"
  use_lavapipe
  sample_gpu_kernels &
  beside_last_job pytest tests/cli/test_vulkan.py
)

# Like Bochs, RADV comes only from Debian and Ubuntu.
test_radv_compiler() (
  say "GPU kernels in the compiler for the RX 6800 XT"
  type -P apt-get >/dev/null && need radv
  drivers=$(compgen -G "/usr/share/vulkan/icd.d/radeon_icd*.json" | paste -s -d :) || return 0
  VK_DRIVER_FILES=$drivers RADV_FORCE_FAMILY=navi21 gpu_tests build "Radv*"
)

long_gpu() {
  local bits
  configure_tests build
  compile build --target gpu_test
  use_lavapipe
  for bits in 128 256 512; do
    LP_NATIVE_VECTOR_WIDTH=$bits gpu_tests build "Device.*:Table*-$not_vulkan"
  done
}

# use_opencl GROUP: leaves the programs that follow only that group's driver.
use_opencl() {
  need "$1"
  export TOVRIN_TEST_DRIVER=opencl TOVRIN_OPENCL_VALIDATE=1 TOVRIN_GPU_TRIALS=0 POCL_CACHE_DIR=$cache/pocl
  export TOVRIN_OPENCL_LIBRARY=libOpenCL.so.1 OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd
  [[ $setup != conda ]] || export TOVRIN_OPENCL_LIBRARY=$prefix/lib/libOpenCL.so.1 OCL_ICD_VENDORS=$prefix/etc/OpenCL/vendors
}

# As on lavapipe, each format once, and each op in a few formats. long_opencl takes every row.
test_on_pocl() (
  local rows='*/image_linear*:*/plain*_F16*:*/subgroup*_BF16*:*/int_dot*_Q4_K*'
  say "GPU kernels on PoCL"
  use_opencl pocl
  gpu_tests build "$rows:GpuModel.Gemma*:GpuModel.Hybrid*:GpuModel.Llama*:GpuRelay*:OpenCl/*" &
  beside_last_job pytest tests/cli/test_opencl.py
)

# under_oclgrind FILTER FLAG...: on the least device that we support.
under_oclgrind() {
  local log
  log=$(mktemp build/oclgrind.XXXXXX)
  TOVRIN_OPENCL_LIBRARY=$(dirname "$(type -P oclgrind)")/../lib/oclgrind/liboclgrind-rt.so TOVRIN_GPU_TRIALS=0 \
    oclgrind --check-api --data-races --max-wgsize 64 --local-mem-size 16384 --max-errors 20 --log "$log" "${@:2}" \
    build/tests/gpu_test --gtest_brief=1 --gtest_filter="$1" 2>&1 | grep -v ' generated\.$'
  rm "$log"
}

# Its search for uninitialised values is slow, and knows neither the optimiser's instructions nor the inliner's.
find_uninitialised() { under_oclgrind "$1" --uninitialized --build-options '-cl-opt-disable -Dalways_inline='; }

# Like Bochs, Oclgrind comes only from Debian and Ubuntu.
test_under_oclgrind() (
  say "GPU kernels under Oclgrind"
  [[ -n $(type -P apt-get oclgrind) ]] || return 0
  need oclgrind oclgrind
  under_oclgrind 'Oclgrind*-*Gemma' &
  beside_last_job find_uninitialised 'Oclgrind*Gemma'
)

long_opencl() {
  configure_tests build
  compile build --target gpu_test
  need oclgrind oclgrind
  find_uninitialised 'Oclgrind*'
  use_opencl pocl
  gpu_tests build '-Radv*:Oclgrind*:*/matrix*:*/half*'
}

# PoCL has no fp16 arithmetic.
long_intel() {
  [[ $setup == conda ]] || die "Intel's OpenCL runtime comes only from conda-forge"
  configure_tests build
  compile build --target gpu_test
  use_opencl intel
  gpu_tests build '*/half*:*/subgroup*:*/int_dot*_Q4_*'
}
