#include "hub/documents.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"
#include "hub/names.h"

namespace tovrin {
namespace {

// Unlike Json, this finds a key in logarithmic time, which an index of 100,000 tensors needs. Parsing and destruction
// do not recurse, so depth is harmless as long as no value is copied.
using Document = nlohmann::json;

template <typename Read>
auto read_document(std::string_view text, std::string_view expected, Read read) {
  try {
    return read(Document::parse(text));
  } catch (const Document::exception&) {
    fail("expected {}, but got: {}", expected, printable(text.substr(0, 80)));
  }
}

RemoteFile read_file_entry(const Document& entry) {
  const bool large = entry.contains("lfs") && !entry.at("lfs").is_null();
  const Document& content = large ? entry.at("lfs") : entry;
  RemoteFile file{.path = entry.at("path").get<std::string>(), .hash = content.at("oid").get<std::string>()};
  if (!content.at("size").is_number_unsigned()) fail("the hub gives no valid size for {}", printable(file.path));
  file.size_bytes = content.at("size").get<uint64_t>();
  if (file.hash.find_first_not_of('*') == std::string::npos) {
    file.hash.clear();
  } else if (!is_hex(file.hash, large ? kSha256Digits : kSha1Digits)) {
    fail("the hub gives \"{}\" as the hash of {}, which is not a hash", printable(file.hash), printable(file.path));
  }
  return file;
}

}  // namespace

std::string parse_commit(std::string_view json) {
  std::string commit = read_document(json, "the hub's description of a model",
                                     [](const Document& model) { return model.at("sha").get<std::string>(); });
  if (!is_hex(commit, kSha1Digits)) fail("the hub gives \"{}\" as the commit, which is not a hash", printable(commit));
  return commit;
}

std::vector<RemoteFile> parse_tree_page(std::string_view json) {
  return read_document(json, "the hub's list of files", [](const Document& page) {
    std::vector<RemoteFile> files;
    for (const Document& entry : page.get_ref<const Document::array_t&>()) {
      if (entry.at("type").get<std::string>() == "file" && is_safe_relative_path(entry.at("path").get<std::string>())) {
        files.push_back(read_file_entry(entry));
      }
    }
    return files;
  });
}

FileNames read_shard_names(const std::filesystem::path& index) {
  const std::string expected = fmt::format("a weight_map of file names in {}", kWeightsIndexFile);
  FileNames names = read_document(read_file(index, kMaxDocumentBytes), expected, [](const Document& document) {
    FileNames values;
    for (const Document& name : document.at("weight_map")) values.insert(name.get<std::string>());
    return values;
  });
  if (names.empty()) fail("expected {}, but it is empty", expected);
  return names;
}

}  // namespace tovrin
