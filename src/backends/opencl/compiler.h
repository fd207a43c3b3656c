// Builds programs, and keeps their binaries. Several threads may use it at once.
#pragma once

#include <map>
#include <mutex>

#include "backends/opencl/api.h"
#include "backends/opencl/source.h"

namespace tovrin::opencl {

class Compiler {
 public:
  // `saved` came from `save`, or is empty. The hardware and the context must outlive this.
  Compiler(const Hardware& hardware, cl_context context, std::span<const std::byte> saved);

  Owned<cl_kernel> build(std::string_view name, const Source& source);

  // For each program: the hash of its source, the size of its binary, and that.
  std::vector<std::byte> save() const;

 private:
  Owned<cl_program> from_binary(uint64_t hash, const Source& source) const;
  Owned<cl_program> from_text(std::string_view name, const Source& source) const;

  const Hardware& hardware_;
  cl_context context_;
  mutable std::mutex mutex_;
  mutable std::map<uint64_t, std::vector<unsigned char>> binaries_;
  mutable std::map<uint64_t, Owned<cl_program>> unsaved_;  // some drivers compile again to give a binary
};

}  // namespace tovrin::opencl
