// Reads a folder's JSON files in one pass and without holding their text: a tokenizer's reach tens of megabytes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json.h"
#include "text/tokenizer/vocabulary.h"

namespace tovrin {

// A place in a JSON document, which may hold nothing; null counts as nothing. A getter that finds another type throws
// an error that names the place.
class JsonField {
 public:
  JsonField(const Json* value, std::string name) : value_(value), name_(std::move(name)) {}

  const std::string& name() const { return name_; }  // such as "normalizer.normalizers[1].type"
  JsonField renamed(std::string name) const { return {value_, std::move(name)}; }
  std::shared_ptr<const Json> copy() const;  // which outlives the document
  bool present() const;
  bool is_null() const;  // written as null, and not just left out
  bool is_text() const;
  bool is_array() const;
  bool is_object() const;

  const std::string& text() const;
  int64_t integer() const;
  double number() const;

  bool flag(bool if_absent) const;
  std::string text(std::string_view if_absent) const { return present() ? text() : std::string(if_absent); }
  double number(double if_absent) const { return present() ? number() : if_absent; }

  // These throw unless the value, or its stand-in, is above zero and in range.
  float positive(std::optional<double> if_absent = {}) const;
  size_t size(size_t limit, size_t if_absent) const;

  // These find nothing in nothing.
  JsonField operator[](std::string_view key) const;
  std::vector<JsonField> elements() const;
  std::vector<std::pair<std::string_view, JsonField>> members() const;
  bool has_members() const { return !members().empty(); }

 private:
  const Json& expect(bool matches, std::string_view expected) const;
  JsonField member(std::string_view key, const Json* value) const;

  const Json* value_;
  std::string name_;
};

struct JsonDocument {
  std::shared_ptr<const Json> json;

  // A tokenizer.json's model.vocab and model.merges, which are left empty in `json`.
  StringList spellings;
  std::vector<uint64_t> ids;  // of `spellings`
  StringList merge_parts;     // left, right, left, right...

  JsonField root() const { return {json.get(), ""}; }
};

// The file holds an object. Errors name the file.
JsonDocument read_json_document(const std::filesystem::path& path);

}  // namespace tovrin
