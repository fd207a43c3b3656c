#include "text/tokenizer/normalizer.h"

#include <algorithm>

#include "base/error.h"
#include "text/tokenizer/unicode.h"

namespace tovrin {
namespace {

// NFKD, the most expansive step that real tokenizers have, makes 33 bytes of 3.
constexpr size_t kMaxGrowth = 16;

// Copies a text from left to right, with some ranges replaced.
class Rewriter {
 public:
  Rewriter(MarkedView input, size_t limit_bytes) : input_(input), limit_bytes_(limit_bytes) {}

  void replace(size_t begin, size_t end, std::string_view with) {
    output_.append(input_.slice(copied_, begin));
    output_.append(with, input_.slice(begin, end).has_content());
    copied_ = end;
    if (output_.text.size() > limit_bytes_) fail("the normalizer makes text more than {} times longer", kMaxGrowth);
  }

  MarkedText finish() && {
    output_.append(input_.slice(copied_, input_.text.size()));
    return std::move(output_);
  }

 private:
  MarkedView input_;
  size_t limit_bytes_;
  size_t copied_ = 0;
  MarkedText output_;
};

void rewrite(const Prepend& step, std::string_view text, Rewriter& rewriter) {
  if (!text.empty()) rewriter.replace(0, 0, step.prefix);
}

void rewrite(const Replace& step, std::string_view text, Rewriter& rewriter) {
  if (step.from.empty()) fail("the normalizer replaces an empty string");
  for (size_t at = text.find(step.from); at != std::string_view::npos;
       at = text.find(step.from, at + step.from.size())) {
    rewriter.replace(at, at + step.from.size(), step.to);
  }
}

// ASCII is in every form and never joins what is before it. So each run of other characters is normalized on its own,
// with the one ASCII character that it follows.
void rewrite(UnicodeForm form, std::string_view text, Rewriter& rewriter) {
  const auto is_ascii = [&](size_t at) { return static_cast<uint8_t>(text[at]) < 0x80; };
  for (size_t at = 0; at < text.size();) {
    const size_t begin = at;
    if (is_ascii(at)) ++at;
    while (at < text.size() && !is_ascii(at)) {
      const Character character = first_character(text.substr(at));
      if (!character.whole()) break;
      at += character.bytes.size();
    }
    at = std::max(at, begin + 1);
    if (at - begin == 1) continue;  // ASCII alone, or an invalid byte

    const std::string_view before = text.substr(begin, at - begin);
    const std::string after = to_unicode_form(before, form);
    if (after == before) continue;
    // The unchanged start keeps its marks: it may be the end of a template's token.
    const auto kept = static_cast<size_t>(std::ranges::mismatch(before, after).in1 - before.begin());
    rewriter.replace(begin + kept, at, std::string_view(after).substr(kept));
  }
}

}  // namespace

MarkedText normalize(std::span<const NormalizerStep> steps, MarkedView input) {
  const size_t limit_bytes = kMaxGrowth * input.text.size();
  MarkedText current;
  current.append(input);
  for (const NormalizerStep& any_step : steps) {
    Rewriter rewriter(current.view(), limit_bytes);
    std::visit([&](const auto& step) { rewrite(step, current.text, rewriter); }, any_step);
    current = std::move(rewriter).finish();
  }
  return current;
}

}  // namespace tovrin
