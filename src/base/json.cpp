#include "base/json.h"

#include <nlohmann/json.hpp>

#include <unordered_map>
#include <vector>

#include "base/error.h"

namespace tovrin {
namespace {

// Keeps to the limits, and takes linear time. nlohmann's own builder searches an ordered object for each key, and
// copies all its values whenever it grows.
class JsonBuilder final : public nlohmann::json_sax<Json> {
 public:
  Json take() { return std::move(values_.back()); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(); }
  bool start_array(size_t /*size*/) override { return open(); }

  bool key(string_t& name) override {
    if (values_.size() - starts_.back() == kMaxJsonKeys) fail("a JSON object has more than {} keys", kMaxJsonKeys);
    keys_.push_back(name);
    return true;
  }

  // A key that is repeated keeps its first place and its last value.
  bool end_object() override {
    const size_t count = values_.size() - starts_.back();
    Json::object_t object;
    object.reserve(count);
    std::unordered_map<std::string_view, Json*> places;
    for (size_t i = 0; i < count; ++i) {
      const std::string& name = keys_[keys_.size() - count + i];
      Json*& place = places[name];
      if (place == nullptr) place = &object.emplace_back(name, nullptr).second;
      *place = std::move(values_[starts_.back() + i]);
    }
    keys_.resize(keys_.size() - count);
    return close(std::move(object));
  }

  bool end_array() override {
    const auto first = values_.begin() + static_cast<ptrdiff_t>(starts_.back());
    return close(Json::array_t(std::make_move_iterator(first), std::make_move_iterator(values_.end())));
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view message = error.what();
    fail("not valid JSON: {}", message.substr(message.find("] ") + 2, 200));
  }

 private:
  bool add(Json value) {
    if (++value_count_ > kMaxJsonValues) fail("JSON has more than {} values", kMaxJsonValues);
    values_.push_back(std::move(value));
    return true;
  }

  bool open() {
    if (starts_.size() == kMaxJsonDepth) fail("JSON is nested deeper than {} levels", kMaxJsonDepth);
    if (++container_count_ > kMaxJsonContainers) fail("JSON has more than {} objects and arrays", kMaxJsonContainers);
    starts_.push_back(values_.size());
    return true;
  }

  bool close(Json container) {
    values_.resize(starts_.back());
    starts_.pop_back();
    return add(std::move(container));
  }

  // The members of all open objects and arrays, and where each one's values start.
  std::vector<std::string> keys_;
  std::vector<Json> values_;
  std::vector<size_t> starts_;
  size_t value_count_ = 0;
  size_t container_count_ = 0;
};

}  // namespace

Json parse_json(std::string_view text) {
  JsonBuilder builder;
  Json::sax_parse(text, &builder);
  return builder.take();
}

}  // namespace tovrin
