#include "engine/image_prompt.h"

#include <algorithm>
#include <random>

#include "text/tokenizer/tokenizer.h"

namespace tovrin {
namespace {

constexpr std::string_view kImageStart = "<start_of_image>";
constexpr std::string_view kImageEnd = "<end_of_image>";

const std::string& mark_opening() {
  static const std::string opening = fmt::format("[image-{:08x}{:08x}", std::random_device()(), std::random_device()());
  return opening;
}

void append_part(PromptText& to, const PromptText& from, size_t begin, size_t end) {
  for (const ByteRange range : from.content) {
    if (range.begin >= end || range.end <= begin) continue;
    to.content.push_back(
        {to.text.size() + std::max(range.begin, begin) - begin, to.text.size() + std::min(range.end, end) - begin});
  }
  to.text.append(from.text, begin, end - begin);
}

// Gives each mark's place to an empty frame, and adds its image to `shown`.
PromptText with_frames(const PromptText& text, const Images& images, Images& shown) {
  PromptText framed;
  size_t done = 0;
  for (size_t at = 0; (at = text.text.find(mark_opening(), at)) != std::string::npos; ++at) {
    const std::string_view rest = std::string_view(text.text).substr(at);
    const auto image = std::ranges::find_if(images, [&](const auto& each) { return rest.starts_with(mark_of(*each)); });
    if (image == images.end()) continue;
    append_part(framed, text, done, at);
    framed.text += fmt::format("\n\n{}{}\n\n", kImageStart, kImageEnd);
    done = at + mark_of(**image).size();
    shown.push_back(*image);
  }
  append_part(framed, text, done, text.text.size());
  return framed;
}

}  // namespace

std::string mark_of(const Image& image) { return fmt::format("{}{}]", mark_opening(), image.token); }

Prompt encode_prompt(const PromptText& text, const Tokenizer& tokenizer, const Images& images) {
  if (images.empty()) return {tokenizer.encode(text)};
  Prompt prompt;
  const std::vector<Token> tokens = tokenizer.encode(with_frames(text, images, prompt.images));
  if (!std::ranges::all_of(images, [&](const auto& image) { return std::ranges::count(prompt.images, image) > 0; })) {
    fail("the chat template leaves out a message that has an image");
  }
  const std::optional<Token> start = tokenizer.find(kImageStart);
  if (!start || std::ranges::count(tokens, *start) != std::ssize(prompt.images)) {
    fail("the model's tokenizer has no control token {}, which an image needs", kImageStart);
  }
  auto image = prompt.images.begin();
  for (const Token token : tokens) {
    prompt.tokens.push_back(token);
    if (token != start) continue;
    prompt.tokens.insert(prompt.tokens.end(), (*image)->length, (*image)->token);
    ++image;
  }
  return prompt;
}

}  // namespace tovrin
