#include "formats/huggingface/json_document.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <istream>
#include <span>
#include <streambuf>

#include "base/error.h"
#include "base/file.h"
#include "base/string_utils.h"
#include "formats/locate.h"
#include "formats/reader_support.h"

namespace tovrin {
namespace {

constexpr uint64_t kMaxFileBytes = 256 << 20;
constexpr size_t kMaxValues = 2'000'000;  // apart from the vocabulary and merges. Gemma 3 has 52,000

class FileBuffer : public std::streambuf {
 public:
  explicit FileBuffer(const File& file) : file_(file), chunk_(1 << 16) {}

 private:
  int_type underflow() override {
    const std::span<char> chunk(chunk_.data(), std::min<uint64_t>(chunk_.size(), file_.size() - offset_));
    if (chunk.empty()) return traits_type::eof();
    file_.read(offset_, std::as_writable_bytes(chunk));
    offset_ += chunk.size();
    setg(chunk.data(), chunk.data(), chunk.data() + chunk.size());
    return traits_type::to_int_type(chunk[0]);
  }

  const File& file_;
  std::vector<char> chunk_;
  uint64_t offset_ = 0;
};

// Takes the parser's events. Members are appended without a search for their key, so a large object takes linear time.
class DocumentBuilder final : public nlohmann::json_sax<Json> {
 public:
  JsonDocument finish() && {
    if (!document_.json->is_object())
      fail("expected a JSON object, but found a value of type {}", document_.json->type_name());
    return std::move(document_);
  }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }  // JSON text has none

  bool number_unsigned(uint64_t value) override {
    if (place_ != Place::Vocabulary) return add(value);
    document_.ids.push_back(value);
    return true;
  }

  // A merge is written as "left right" or as ["left", "right"].
  bool string(std::string& value) override {
    if (place_ == Place::MergePair) {
      document_.merge_parts.push_back(value);
    } else if (place_ != Place::Merges) {
      add(std::move(value));
    } else if (!value.starts_with("#version")) {
      const size_t space = value.find(' ');
      if (space == std::string::npos) fail_in_table();
      document_.merge_parts.push_back(std::string_view(value).substr(0, space));
      document_.merge_parts.push_back(std::string_view(value).substr(space + 1));
      ++merges_;
    }
    return true;
  }

  bool key(std::string& name) override {
    if (place_ == Place::Vocabulary) {
      document_.spellings.push_back(name);
    } else {
      open_.back().keys.push_back(std::move(name));
    }
    return true;
  }

  bool start_object(size_t /*size*/) override { return open(at_model_key("vocab") ? Place::Vocabulary : Place::Tree); }

  bool start_array(size_t /*size*/) override {
    if (place_ != Place::Merges) return open(at_model_key("merges") ? Place::Merges : Place::Tree);
    place_ = Place::MergePair;
    return true;
  }

  bool end_object() override {
    Container members = close();
    Json::object_t object;
    object.reserve(members.keys.size());
    for (size_t i = 0; i < members.keys.size(); ++i)
      object.emplace_back(std::move(members.keys[i]), std::move(members.values[i]));
    return add(std::move(object));
  }

  bool end_array() override {
    if (place_ != Place::MergePair) return add(close().values);
    if (document_.merge_parts.size() != 2 * (merges_ + 1)) fail_in_table();
    ++merges_;
    place_ = Place::Merges;
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view message = error.what();
    fail("not valid JSON: {}. If the file is damaged, download it again", message.substr(message.find("] ") + 2, 200));
  }

 private:
  enum class Place : uint8_t { Tree, Vocabulary, Merges, MergePair };

  struct Container {
    std::vector<std::string> keys;  // none in an array
    Json::array_t values;
  };

  [[noreturn]] void fail_in_table() const {
    if (place_ != Place::Vocabulary) fail("model.merges[{}] should be a pair of tokens", merges_);
    fail("the id of {} in model.vocab should be a whole number from 0",
         quote(document_.spellings[document_.ids.size()]));
  }

  bool at_model_key(std::string_view name) const {
    const auto at = [&](size_t depth, std::string_view key) {
      return !open_[depth].keys.empty() && open_[depth].keys.back() == key;
    };
    return open_.size() == 2 && at(0, "model") && at(1, name);
  }

  bool open(Place place) {
    if (place_ != Place::Tree) fail_in_table();
    if (open_.size() == kMaxJsonDepth) fail("JSON is nested deeper than {} levels", kMaxJsonDepth);
    open_.emplace_back();
    place_ = place;
    return true;
  }

  Container close() {
    Container container = std::move(open_.back());
    open_.pop_back();
    place_ = Place::Tree;
    return container;
  }

  bool add(Json value) {
    if (place_ != Place::Tree) fail_in_table();
    if (++values_ > kMaxValues) fail("the file holds more than {} settings", kMaxValues);
    if (open_.empty()) {
      document_.json = std::make_shared<const Json>(std::move(value));
    } else {
      open_.back().values.push_back(std::move(value));
    }
    return true;
  }

  JsonDocument document_;
  std::vector<Container> open_;
  Place place_ = Place::Tree;
  size_t merges_ = 0;
  size_t values_ = 0;
};

}  // namespace

JsonDocument read_json_document(const std::filesystem::path& path) {
  const File file(path);
  refuse_placeholder(file);
  if (file.size() > kMaxFileBytes)
    fail("{} is larger than the limit of {}", path.string(), format_bytes(kMaxFileBytes));
  return with_subject(path.string(), [&] {
    FileBuffer buffer(file);
    std::istream stream(&buffer);
    DocumentBuilder builder;
    Json::sax_parse(stream, &builder);
    return std::move(builder).finish();
  });
}

std::shared_ptr<const Json> JsonField::copy() const { return std::make_shared<const Json>(expect(true, "")); }

bool JsonField::present() const { return value_ != nullptr && !value_->is_null(); }
bool JsonField::is_null() const { return value_ != nullptr && value_->is_null(); }
bool JsonField::is_text() const { return present() && value_->is_string(); }
bool JsonField::is_array() const { return present() && value_->is_array(); }
bool JsonField::is_object() const { return present() && value_->is_object(); }

const std::string& JsonField::text() const { return expect(is_text(), "a string").get_ref<const std::string&>(); }

// Some tools write 2.0.
int64_t JsonField::integer() const {
  const double value = number();
  if (value != std::floor(value) || std::abs(value) > 0x1p53)
    fail("{} is {}, but it must be a whole number up to 2^53", name_, value);
  return static_cast<int64_t>(value);
}

double JsonField::number() const { return expect(present() && value_->is_number(), "a number").get<double>(); }

bool JsonField::flag(bool if_absent) const {
  return present() ? expect(value_->is_boolean(), "true or false").get<bool>() : if_absent;
}

float JsonField::positive(std::optional<double> if_absent) const {
  return positive_float(name_, if_absent ? number(*if_absent) : number());
}

size_t JsonField::size(size_t limit, size_t if_absent) const {
  const double value = number(static_cast<double>(if_absent));
  if (value < 1 || value > static_cast<double>(limit))
    fail("{} is {}, but it must be from 1 to {}", name_, value, limit);
  return present() ? static_cast<size_t>(integer()) : if_absent;
}

JsonField JsonField::operator[](std::string_view key) const {
  const Json* found = nullptr;
  if (present()) {
    for (const auto& [name, value] : expect(is_object(), "an object").get_ref<const Json::object_t&>()) {
      if (name == key) found = &value;  // the last of equal keys counts, as in Python
    }
  }
  return member(key, found);
}

std::vector<JsonField> JsonField::elements() const {
  std::vector<JsonField> fields;
  if (!present()) return fields;
  for (const Json& value : expect(is_array(), "an array"))
    fields.emplace_back(&value, fmt::format("{}[{}]", name_, fields.size()));
  return fields;
}

std::vector<std::pair<std::string_view, JsonField>> JsonField::members() const {
  std::vector<std::pair<std::string_view, JsonField>> fields;
  if (!present()) return fields;
  for (const auto& [key, value] : expect(is_object(), "an object").get_ref<const Json::object_t&>()) {
    fields.emplace_back(key, member(key, &value));
  }
  return fields;
}

const Json& JsonField::expect(bool matches, std::string_view expected) const {
  if (!present()) fail("{} is missing", name_);
  if (!matches) fail("{} should be {}, but has the type {}", name_, expected, value_->type_name());
  return *value_;
}

JsonField JsonField::member(std::string_view key, const Json* value) const {
  return {value, name_ + (name_.empty() ? "" : ".") + (is_plain_name(key) ? std::string(key) : quote(key))};
}

}  // namespace tovrin
