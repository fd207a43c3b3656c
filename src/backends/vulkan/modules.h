// The shaders in SPIR-V. cmake/shaders.cmake compiles them and writes the list.
#pragma once

#include <span>

#include "backends/gpu/device.h"

namespace tovrin::vulkan {

struct Module {
  std::string_view shader;
  gpu::Tier tier;
  std::optional<WeightFormat> format;
  std::span<const uint32_t> words;
};

std::span<const Module> modules();

}  // namespace tovrin::vulkan
