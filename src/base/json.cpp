#include "base/json.h"

#include <nlohmann/json.hpp>

#include <vector>

#include "base/error.h"

namespace tovrin {
namespace {

// Checks the syntax and the limits before anything is built.
class LimitChecker final : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(size_t /*size*/) override { return open(); }
  bool end_object() override { return close(); }
  bool start_array(size_t /*size*/) override { return open(); }
  bool end_array() override { return close(); }

  bool key(string_t& /*name*/) override {
    if (++key_counts_.back() > kMaxJsonKeys) fail("a JSON object has more than {} keys", kMaxJsonKeys);
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view message = error.what();
    fail("not valid JSON: {}", message.substr(message.find("] ") + 2, 200));
  }

 private:
  bool open() {
    if (key_counts_.size() == kMaxJsonDepth) fail("JSON is nested deeper than {} levels", kMaxJsonDepth);
    key_counts_.push_back(0);
    return true;
  }

  bool close() {
    key_counts_.pop_back();
    return true;
  }

  std::vector<size_t> key_counts_;  // of each open object or array
};

}  // namespace

Json parse_json(std::string_view text) {
  LimitChecker checker;
  Json::sax_parse(text, &checker);
  return Json::parse(text);
}

}  // namespace tovrin
