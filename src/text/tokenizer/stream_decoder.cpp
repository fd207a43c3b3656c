#include "text/tokenizer/stream_decoder.h"

#include <string_view>

#include "text/tokenizer/tokenizer.h"
#include "text/tokenizer/unicode.h"

namespace tovrin {
namespace {

constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

}  // namespace

StreamDecoder::StreamDecoder(const Tokenizer& tokenizer, bool at_start_of_text)
    : tokenizer_(&tokenizer), drop_space_(at_start_of_text && tokenizer.adds_leading_space()) {}

std::string StreamDecoder::push(Token token) {
  std::string_view piece = tokenizer_->piece(token);
  if (piece.empty() || tokenizer_->is_control(token)) return {};
  if (drop_space_ && piece.starts_with(' ')) piece.remove_prefix(1);
  drop_space_ = false;

  pending_ += piece;
  std::string text;
  std::string_view rest = pending_;
  while (!rest.empty()) {
    const Character character = first_character(rest);
    if (character.state == Character::State::Unfinished) break;
    text += character.whole() ? character.bytes : kReplacementCharacter;
    rest.remove_prefix(character.bytes.size());
  }
  pending_.erase(0, pending_.size() - rest.size());
  return text;
}

std::string StreamDecoder::flush() {
  if (pending_.empty()) return {};
  pending_.clear();
  return std::string(kReplacementCharacter);
}

}  // namespace tovrin
