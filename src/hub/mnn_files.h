// Which of an MNN repository's files make its text model. Its settings say so, and may rename any of them.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "hub/hub.h"
#include "hub/model_files.h"

namespace tovrin {

// Whether there is a config.json with MNN's files, and no safetensors or GGUF model, which would be taken first.
bool has_mnn_model(const FileNames& files);

// Where the bytes of one of the repository's files are. It may download them first.
using LocalCopy = std::function<std::filesystem::path(const std::string& file)>;

// The settings, graph and tokenizer, and for kAll the weights, with the embedding's file unless they hold the table.
// All are among `files`: throws if the settings are damaged, or name anything else.
FileNames mnn_files(const FileNames& files, ModelParts parts, const LocalCopy& local_copy);

}  // namespace tovrin
