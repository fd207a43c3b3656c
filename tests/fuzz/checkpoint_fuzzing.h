#pragma once

#include <filesystem>
#include <fstream>
#include <random>
#include <string_view>

#include "base/error.h"
#include "formats/checkpoint.h"

namespace tovrin::test {

// A temporary folder for the files under test.
class FuzzFolder {
 public:
  FuzzFolder() { std::filesystem::create_directory(path_); }
  FuzzFolder(const FuzzFolder&) = delete;
  FuzzFolder& operator=(const FuzzFolder&) = delete;
  ~FuzzFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

  void write(std::string_view name, std::string_view bytes) const {
    std::filesystem::remove(path_ / name);  // ext4 flushes a file that is overwritten
    std::ofstream(path_ / name, std::ios::binary) << bytes;
  }

  // Opening may refuse the model. Once it has not, every row must be readable.
  void open_and_read() const {
    Checkpoint checkpoint;
    try {
      checkpoint = open_checkpoint(path_);
    } catch (const Error&) {
      return;
    }
    TOVRIN_ASSERT(checkpoint.settings.windows.size() == checkpoint.settings.layers);
    quantize_matrices(checkpoint, checkpoint.tensors.size() % 2 == 0 ? WeightFormat::Q4_0 : WeightFormat::Q8_0);
    for (const auto& [name, tensor] : checkpoint.tensors) read_floats(tensor);
  }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / fmt::format("tovrin-fuzz-{}", std::random_device()());
};

}  // namespace tovrin::test
