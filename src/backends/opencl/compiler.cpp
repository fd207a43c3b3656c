#include "backends/opencl/compiler.h"

#include <cstring>

#include "base/hash.h"

namespace tovrin::opencl {
namespace {

struct BinaryHeader {
  uint64_t hash;
  uint64_t bytes;
};

// A log may run to pages. The first error is what a report needs.
std::string_view first_error(std::string_view log) {
  const size_t at = log.find("error");
  if (at != std::string_view::npos) log.remove_prefix(at);
  return log.substr(0, std::min<size_t>(log.find('\n'), 300));
}

}  // namespace

Compiler::Compiler(const Hardware& hardware, cl_context context, std::span<const std::byte> saved)
    : hardware_(hardware), context_(context) {
  for (BinaryHeader header{}; saved.size() >= sizeof header; saved = saved.subspan(header.bytes)) {
    std::memcpy(&header, saved.data(), sizeof header);
    saved = saved.subspan(sizeof header);
    if (header.bytes > saved.size()) break;
    const auto* first = reinterpret_cast<const unsigned char*>(saved.data());
    binaries_[header.hash].assign(first, first + header.bytes);
  }
}

// Null if there is none, or the driver no longer takes it.
Owned<cl_program> Compiler::from_binary(uint64_t hash, const Source& source) const {
  const Api& api = hardware_.api;
  Owned<cl_program> program(nullptr, api.clReleaseProgram);
  {
    const std::scoped_lock lock(mutex_);
    const auto known = binaries_.find(hash);
    if (known == binaries_.end()) return program;
    const size_t bytes = known->second.size();
    const unsigned char* binary = known->second.data();
    program.reset(api.clCreateProgramWithBinary(context_, 1, &hardware_.device, &bytes, &binary, nullptr, nullptr));
  }
  if (program && api.clBuildProgram(program.get(), 0, nullptr, source.options.c_str(), nullptr, nullptr) != CL_SUCCESS)
    program.reset();
  return program;
}

Owned<cl_program> Compiler::from_text(std::string_view name, const Source& source) const {
  const Api& api = hardware_.api;
  const char* texts[] = {hardware_.preamble.c_str(), source.text.c_str()};
  Owned<cl_program> program =
      make("take a program", api.clReleaseProgram, api.clCreateProgramWithSource, context_, 2U, +texts, nullptr);
  const cl_int status = api.clBuildProgram(program.get(), 0, nullptr, source.options.c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    const std::string log = ask_text(api.clGetProgramBuildInfo, program.get(), hardware_.device, CL_PROGRAM_BUILD_LOG);
    throw DeviceError(fmt::format("the OpenCL driver could not compile {} ({})", name, first_error(log)));
  }
  check(status, fmt::format("compile {}", name));
  return program;
}

Owned<cl_kernel> Compiler::build(std::string_view name, const Source& source) {
  const Api& api = hardware_.api;
  const uint64_t hash =
      hash_bytes(std::as_bytes(std::span(source.text)), hash_bytes(std::as_bytes(std::span(source.options))));
  Owned<cl_program> program = from_binary(hash, source);
  const bool is_new = !program;
  if (is_new) program = from_text(name, source);
  Owned<cl_kernel> kernel = make("make a kernel", api.clReleaseKernel, api.clCreateKernel, program.get(), "run");
  const std::scoped_lock lock(mutex_);
  if (is_new) unsaved_.emplace(hash, std::move(program));
  return kernel;
}

std::vector<std::byte> Compiler::save() const {
  const Api& api = hardware_.api;
  const std::scoped_lock lock(mutex_);
  for (const auto& [hash, program] : std::exchange(unsaved_, {})) {
    std::vector<unsigned char> binary(ask<size_t>(api.clGetProgramInfo, program.get(), CL_PROGRAM_BINARY_SIZES));
    unsigned char* to = binary.data();
    if (!binary.empty() && api.clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof to, static_cast<void*>(&to),
                                                nullptr) == CL_SUCCESS)
      binaries_[hash] = std::move(binary);
  }
  std::vector<std::byte> saved;
  const auto append = [&](std::span<const std::byte> bytes) { saved.insert(saved.end(), bytes.begin(), bytes.end()); };
  for (const auto& [hash, binary] : binaries_) {
    const BinaryHeader header{hash, binary.size()};
    append(std::as_bytes(std::span(&header, 1)));
    append(std::as_bytes(std::span(binary)));
  }
  return saved;
}

}  // namespace tovrin::opencl
