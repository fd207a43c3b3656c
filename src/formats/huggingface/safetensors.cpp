#include "formats/huggingface/safetensors.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <span>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/json.h"
#include "formats/locate.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"

namespace tovrin {
namespace {

constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // the format's own limit
constexpr size_t kMaxDimensions = 8;

// Collects the entries as the parser meets them, since a Json object takes quadratic time to fill. Depth 1 is the
// header, 2 an entry, and 3 its shape or offsets. Whatever else is there, such as __metadata__, is passed over.
class HeaderReader final : public nlohmann::json_sax<Json> {
 public:
  std::vector<SafetensorsFile::Entry> entries;

  bool key(std::string& name) override {
    if (depth_ == 1) {
      in_entry_ = name != "__metadata__";
      if (in_entry_ && entries.size() == kMaxTensors) fail("the file lists more than {} tensors", kMaxTensors);
      if (in_entry_) entries.push_back({.name = name});
    }
    if (depth_ <= 2) field_ = in_entry_ && depth_ == 2 ? name : "";
    return true;
  }

  bool string(std::string& text) override {
    if (field_ == "dtype") entries.back().dtype = text;
    return !in_numbers();
  }

  bool number_unsigned(uint64_t value) override {
    if (!in_numbers()) return true;
    std::vector<uint64_t>& numbers = field_ == "shape" ? entries.back().shape : entries.back().offsets;
    numbers.push_back(value);
    return numbers.size() <= kMaxDimensions;
  }

  bool null() override { return !in_numbers(); }
  bool boolean(bool) override { return !in_numbers(); }
  bool number_integer(int64_t) override { return !in_numbers(); }
  bool number_float(double, const std::string&) override { return !in_numbers(); }
  bool binary(Json::binary_t&) override { return false; }
  bool start_object(size_t) override { return !in_numbers() && ++depth_ <= kMaxJsonDepth; }
  bool start_array(size_t) override { return ++depth_ <= kMaxJsonDepth; }
  bool end_object() override { return depth_-- > 0; }
  bool end_array() override { return depth_-- > 0; }
  bool parse_error(size_t, const std::string&, const Json::exception&) override { return false; }

 private:
  bool in_numbers() const { return field_ == "shape" || field_ == "data_offsets"; }

  size_t depth_ = 0;
  bool in_entry_ = false;
  std::string field_;  // of the last entry
};

}  // namespace

SafetensorsFile::SafetensorsFile(const std::filesystem::path& path) : file_(std::make_shared<File>(path)) {
  refuse_placeholder(*file_);
  with_subject(path.string(), [&] { parse(); });
}

void SafetensorsFile::parse() {
  uint64_t header_bytes = 0;
  if (file_->size() >= sizeof(header_bytes)) file_->read(0, std::as_writable_bytes(std::span(&header_bytes, 1)));
  if (header_bytes > kMaxHeaderBytes) {
    fail("this is not a safetensors file: it claims a header of {} bytes. Download it again", header_bytes);
  }
  data_offset_ = sizeof(header_bytes) + header_bytes;
  if (data_offset_ > file_->size()) {
    fail("the file is truncated: it ends inside its header, after {} bytes. Download it again", file_->size());
  }
  std::string header(header_bytes, '\0');
  file_->read(sizeof(header_bytes), std::as_writable_bytes(std::span(header)));
  HeaderReader reader;
  if (!header.starts_with('{') || !Json::sax_parse(header, &reader)) {
    fail("the header is damaged: it is not a JSON list of tensors. Download the file again");
  }

  entries_ = std::move(reader.entries);
  std::ranges::sort(entries_, {}, &Entry::offsets);
  uint64_t end = 0;
  for (const Entry& entry : entries_) {
    if (!is_plain_name(entry.name) || entry.offsets.size() != 2 || entry.offsets[0] != end || entry.offsets[1] < end) {
      fail("the header is damaged: tensor {} should have a plain name and start at offset {}. Download the file again",
           quote(entry.name), end);
    }
    end = entry.offsets[1];
  }
  const uint64_t expected = checked_add(data_offset_, end);
  if (expected != file_->size()) {
    fail("the file is {}: it has {} bytes, but its header describes {}. Download it again",
         expected > file_->size() ? "truncated" : "damaged", file_->size(), expected);
  }
}

Tensor SafetensorsFile::tensor(const Entry& entry, size_t max_dimensions) const {
  const std::optional<WeightFormat> format = find_format(entry.dtype);
  if (!format || !format_info(*format).is_float()) {
    fail(
        "tensor {} has the type {}, but Tovrin reads F32, F16 and BF16 from safetensors. Use the unquantised model or "
        "a GGUF file",
        entry.name, quote(entry.dtype));
  }
  if (entry.shape.empty() || entry.shape.size() > max_dimensions) {
    fail("tensor {} has {} dimensions, but should have 1 to {}", entry.name, entry.shape.size(), max_dimensions);
  }
  uint64_t rows = 1;
  for (size_t i = 0; i + 1 < entry.shape.size(); ++i) rows = checked_multiply(rows, entry.shape[i]);
  Tensor tensor = stored_tensor(entry.name, *format, rows, entry.shape.back(), file_, data_offset_ + entry.offsets[0]);
  if (tensor.bytes() != entry.offsets[1] - entry.offsets[0]) {
    fail("tensor {} needs {} bytes, but is given {}. The file is damaged: download it again", entry.name,
         tensor.bytes(), entry.offsets[1] - entry.offsets[0]);
  }
  return tensor;
}

}  // namespace tovrin
