#pragma once

#include "fuzz/checkpoint_fuzzing.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin::test {

// Opens a copy of a model in tests/data with `bytes` in place of one file. Any step may refuse it.
inline void open_with_replacement(std::string_view model, std::string_view file, std::string_view bytes) {
  const FuzzFolder folder;
  for (const std::filesystem::path& kept :
       std::filesystem::directory_iterator(std::filesystem::path(TOVRIN_TEST_DATA) / model)) {
    if (kept.filename() != file) std::filesystem::create_symlink(kept, folder.path() / kept.filename());
  }
  folder.write(file, bytes);
  try {
    if (!file.starts_with("tokenizer")) {
      for (const auto& [name, tensor] : open_checkpoint(folder.path()).tensors)
        read_floats(row_range(tensor, tensor.rows - 1, 1));
    }
    if (file.starts_with("tokenizer") || file.ends_with(".json")) {
      open_text_assets(folder.path()).tokenizer->encode("The rain's 2024 <s>今日", {.parse_control = true});
    }
  } catch (const Error&) {
    return;
  }
}

}  // namespace tovrin::test
