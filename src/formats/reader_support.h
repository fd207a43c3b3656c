// What the checkpoint readers share. `key` is a setting's name in the file, for messages.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/model_settings.h"

namespace tovrin {

// Text from a file, made fit for a message: in quotes, escaped and cut short.
std::string quote(std::string_view text);

// Whether `text` is 1 to 256 characters of printable ASCII, and so can be shown as it is.
bool is_plain_name(std::string_view text);

// Each returns `value`, or throws unless it is positive and within `limit` or the range of a float.
size_t positive_size(std::string_view key, int64_t value, size_t limit);
float positive_float(std::string_view key, double value);

// Refuses a setting that would change the mathematics in a way that is not implemented.
[[noreturn]] void fail_unsupported(std::string_view key, std::string_view feature);

// Divides every frequency by `factor`.
void scale_linearly(RopeSettings& rope, float factor);

// Only the first `pairs` turn.
void keep_still_after(RopeSettings& rope, size_t pairs);

// Waves shorter than the original context over `high` stay, those longer than it over `low` stretch by the whole
// factor, and those in between blend.
struct Llama3Scaling {
  double factor, low, high;
  size_t original_context;
};
void scale_like_llama3(RopeSettings& rope, const Llama3Scaling& scaling);

// YaRN's attention factor, 1 + 0.1 weight ln(factor).
float yarn_magnitude(double factor, double weight = 1);

// `window` for every layer but each `period`th.
std::vector<size_t> periodic_windows(size_t layers, size_t window, size_t period);

// True for every layer but each `period`th.
std::vector<bool> all_but_every(size_t period, size_t layers);

// Checks how the settings relate to each other, and extends the trained context to what YaRN reaches.
void complete_settings(ModelSettings& settings);

}  // namespace tovrin
