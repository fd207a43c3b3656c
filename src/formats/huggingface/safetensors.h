// The safetensors container: a 64-bit length, a JSON header of that length, then the tensors' bytes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/file.h"
#include "formats/tensor.h"

namespace tovrin {

// Opening checks that the tensors tile the rest of the file. The constructor's errors name the file.
class SafetensorsFile {
 public:
  struct Entry {
    std::string name;
    std::string dtype;
    std::vector<uint64_t> shape;
    std::vector<uint64_t> offsets;  // of the first byte and past the last, from the end of the header
  };

  explicit SafetensorsFile(const std::filesystem::path& path);

  const std::vector<Entry>& entries() const { return entries_; }
  const FileStamp& stamp() const { return file_->stamp(); }

  // Throws unless the entry is F32, F16 or BF16, with 1 to `max_dimensions` dimensions. All but the last count as rows.
  Tensor tensor(const Entry& entry, size_t max_dimensions = 2) const;

 private:
  void parse();

  std::shared_ptr<const File> file_;
  std::vector<Entry> entries_;
  uint64_t data_offset_ = 0;
};

}  // namespace tovrin
