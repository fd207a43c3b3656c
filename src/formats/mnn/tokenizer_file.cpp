#include "formats/mnn/tokenizer_file.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <set>
#include <sstream>

#include "base/file.h"
#include "base/string_utils.h"
#include "formats/gguf/gguf_pre_tokenizers.h"
#include "formats/locate.h"
#include "formats/reader_support.h"
#include "text/tokenizer/spelling.h"
#include "text/tokenizer/token_kind.h"

namespace tovrin::mnn {
namespace {

constexpr uint64_t kMaxTokenizerBytes = 256 << 20;

enum FileType : uint8_t { kSentencePiece, kTiktoken, kWordPiece, kByteLevel, kPipeline };

// The exporter writes CRLF on Windows.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {
    if (rest_.starts_with("\xef\xbb\xbf")) rest_.remove_prefix(3);
  }

  std::string_view rest() const { return rest_; }
  bool has_more() const { return rest_.find_first_not_of(" \r\n") != std::string_view::npos; }

  std::string_view next() {
    if (rest_.empty()) fail("it is truncated after line {}. Download it again", number_);
    std::string_view line = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
    ++number_;
    while (line.ends_with('\r')) line.remove_suffix(1);
    return line;
  }

  std::vector<int64_t> next_numbers(size_t count) {
    std::vector<int64_t> numbers;
    for (std::string_view line = next(); line.find_first_not_of(' ') != std::string_view::npos;) {
      line.remove_prefix(line.find_first_not_of(' '));
      const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), numbers.emplace_back());
      if (error != std::errc() || numbers.size() > count) fail_here(fmt::format("{} numbers", count));
      line.remove_prefix(static_cast<size_t>(end - line.data()));
    }
    if (numbers.size() != count) fail_here(fmt::format("{} numbers", count));
    return numbers;
  }

  size_t checked_count(int64_t count) const {
    if (count < 0 || std::cmp_greater(count, Vocabulary::kMaxTokens)) {
      fail_here(fmt::format("counts up to {}", Vocabulary::kMaxTokens));
    }
    return static_cast<size_t>(count);
  }

  std::string from_base64(std::string_view digits) const {
    std::optional<std::string> bytes = tovrin::from_base64(digits);
    if (!bytes) fail_here("a token in base64");
    return std::move(*bytes);
  }

  [[noreturn]] void fail_here(std::string_view expected) const {
    fail("line {} should hold {}. The file is damaged, or is no MNN tokenizer: download it again", number_, expected);
  }

 private:
  std::string_view rest_;
  size_t number_ = 0;
};

// tokenizer.txt lists the added tokens, but not which of them are control tokens.
bool looks_like_control(std::string_view spelling) {
  constexpr auto kNames = std::to_array<std::string_view>({"<s>", "</s>", "<unk>", "<pad>", "<start_of_turn>"});
  return spelling.starts_with("<|") || spelling.starts_with("<｜") || std::ranges::count(kNames, spelling) > 0;
}

void add_listed_tokens(const std::set<int64_t>& added, const std::set<int64_t>& controls, TokenizerSpec& spec) {
  for (const int64_t id : added) {
    if (!spec.vocabulary.contains(id) || spec.vocabulary[static_cast<Token>(id)].empty()) continue;
    const std::string_view spelling = spec.vocabulary[static_cast<Token>(id)];
    spec.added_tokens.push_back({.id = static_cast<Token>(id),
                                 .special = controls.contains(id) || looks_like_control(spelling),
                                 .normalized = spelling.starts_with(kMetaspace)});
  }
}

// A line is a piece with spaces for "▁", its score and SentencePiece's type for it.
void read_sentence_pieces(Lines& lines, std::set<int64_t> added, TokenizerSpec& spec) {
  enum PieceType : uint8_t { kUnknown = 2, kControl = 3, kUnused = 5 };
  const size_t count = lines.checked_count(lines.next_numbers(1)[0]);
  StringList spellings;
  std::set<int64_t> controls;
  std::istringstream numbers;
  numbers.imbue(std::locale::classic());
  // For Gemma 3 with an image encoder, the count is one too many.
  while (spellings.size() + 1 < count || (spellings.size() < count && lines.has_more())) {
    const std::string_view line = lines.next();
    const std::string_view digits = line.substr(0, line.find(' '));
    int type = 0;
    numbers.clear();
    numbers.str(std::string(line.substr(digits.size())));
    if (!(numbers >> spec.bpe.scores.emplace_back() >> type)) lines.fail_here("a token, its score and its type");
    if (type == kUnknown) spec.bpe.unknown = static_cast<Token>(spellings.size());
    if (type == kUnknown || type == kControl) controls.insert(std::ssize(spellings));
    std::string spelling;
    if (type != kUnused) append_spelling(spelling, lines.from_base64(digits), Respell::Metaspace);
    spellings.push_back(spelling);
  }
  spec.vocabulary = Vocabulary(std::move(spellings));
  // An export that had no tokenizer.model has no scores. SentencePiece lists its pieces best first.
  if (std::ranges::all_of(spec.bpe.scores, [](float score) { return score == 0; })) {
    for (size_t id = 0; id < spec.bpe.scores.size(); ++id) spec.bpe.scores[id] = -static_cast<float>(id);
  }
  added.insert(controls.begin(), controls.end());
  add_listed_tokens(added, controls, spec);
  spec.bpe.byte_fallback = true;
  spec.bpe.fuse_unknown = true;

  // Llama 2 and Mistral put a space before a text. Gemma and Yi, which have their own BOS, do not.
  spec.bos = spec.vocabulary.find("<bos>");
  if (!spec.bos && !spec.vocabulary.find("<|startoftext|>")) {
    spec.bos = spec.vocabulary.find("<s>");
    spec.normalizer.emplace_back(Prepend{std::string(kMetaspace)});
  }
  spec.normalizer.emplace_back(Replace{" ", std::string(kMetaspace)});
}

// Exporters up to 3.0.5 drop the bytes that make no whole character. The first 256 tokens are the single bytes, in the
// order of their letters in GPT-2's alphabet, so those are known. What is left are whole characters, as in
// SentencePiece.
bool restore_single_bytes(std::vector<std::string>& tokens) {
  constexpr size_t kFirstHighByte = 94;
  if (tokens.size() < 256 || tokens[0] != "!" || !tokens[kFirstHighByte].empty()) return false;
  std::map<std::string, uint8_t> by_letter;
  for (int byte = 0; byte < 256; ++byte) {
    std::string letter;
    append_spelling(letter, std::string(1, static_cast<char>(byte)), Respell::ByteLevel);
    by_letter[letter] = static_cast<uint8_t>(byte);
  }
  for (size_t id = 0; const auto& [letter, byte] : by_letter) {
    if (byte >= 0x80) tokens[id] = byte_token_spelling(byte);
    ++id;
  }
  return true;
}

// A line is a token's bytes. There are no merges: the neighbours that spell the earliest token join first.
void read_ranked_tokens(Lines& lines, const std::set<int64_t>& added, TokenizerSpec& spec) {
  std::vector<std::string> tokens;
  for (const size_t count = lines.checked_count(lines.next_numbers(1)[0]); tokens.size() < count;) {
    tokens.push_back(lines.from_base64(lines.next()));
  }
  spec.bpe.byte_fallback = restore_single_bytes(tokens);
  StringList spellings;
  for (std::string& token : tokens) {
    const bool is_verbatim = spec.bpe.byte_fallback || added.contains(std::ssize(spellings));
    if (!is_verbatim) append_spelling(token, std::exchange(token, {}), Respell::ByteLevel);
    spellings.push_back(token);
  }
  spec.vocabulary = Vocabulary(std::move(spellings));
  for (Token id = 0; spec.vocabulary.contains(id); ++id) {
    const std::string_view spelling = spec.vocabulary[id];
    if (added.contains(id) || spec.vocabulary.find(spelling) != id) continue;
    for (uint32_t left = 1; left < spelling.size(); ++left) {
      if (spec.vocabulary.find(spelling.substr(0, left)) && spec.vocabulary.find(spelling.substr(left))) {
        spec.bpe.merges.push_back({id, left});
      }
    }
  }
}

// Tokens in GPT-2's alphabet, and then the lines of merges.txt.
void read_merged_tokens(Lines& lines, TokenizerSpec& spec) {
  const std::vector<int64_t> counts = lines.next_numbers(2);
  const size_t merges = lines.checked_count(counts[1]);
  StringList spellings;
  for (const size_t count = lines.checked_count(counts[0]); spellings.size() < count;)
    spellings.push_back(lines.next());
  spec.vocabulary = Vocabulary(std::move(spellings));
  StringList parts;
  for (size_t i = 0; i < merges; ++i) {
    const std::string_view line = lines.next();
    if (line.empty() || (i == 0 && line.starts_with("#version"))) continue;
    const size_t space = line.find(' ', 1);
    if (space == std::string_view::npos || space + 1 == line.size()) lines.fail_here("two tokens to merge");
    parts.push_back(line.substr(0, space));
    parts.push_back(line.substr(space + 1));
  }
  spec.bpe.merges = merges_that_make_tokens(parts, spec.vocabulary);
}

void read_byte_level(int64_t type, Lines& lines, const std::set<int64_t>& added, TextSource& source) {
  TokenizerSpec& spec = source.tokenizer;
  type == kTiktoken ? read_ranked_tokens(lines, added, spec) : read_merged_tokens(lines, spec);
  add_listed_tokens(added, {}, spec);
  const GgufPreTokenizer pre_tokenizer = find_gguf_pre_tokenizer(infer_pre_tokenizer(spec.vocabulary));
  use_pre_tokenizer(pre_tokenizer, spec);
  if (spec.bpe.byte_fallback) {
    spec.pre_tokenizer.pop_back();  // the respelling
    source.notes.push_back(
        fmt::format("{} has lost its tokens for parts of characters, so replies may lack rare ones. A newer export's "
                    "tokenizer has them",
                    source.tokenizer_path.filename().string()));
  }
  for (const char* name : {"<s>", "<|begin_of_text|>"}) {
    if (pre_tokenizer.adds_bos && spec.vocabulary.find(name)) spec.bos = spec.vocabulary.find(name);
  }
}

// Three lines open every type: a magic number and the type, three counts, and that many added, end and leading tokens.
void read_tokenizer(Lines lines, TextSource& source) {
  constexpr int64_t kMagic = 430;
  const std::vector<int64_t> heading = lines.next_numbers(2);
  if (heading[0] != kMagic) lines.fail_here("430 and the type");
  const std::vector<int64_t> counts = lines.next_numbers(3);
  const std::vector<int64_t> ids = lines.next_numbers(lines.checked_count(counts[0]) + lines.checked_count(counts[1]) +
                                                      lines.checked_count(counts[2]));
  const std::set<int64_t> added(ids.begin(), ids.begin() + counts[0]);
  source.end_tokens.assign(ids.begin() + counts[0], ids.end() - counts[2]);

  TokenizerSpec& spec = source.tokenizer;
  const int64_t type = heading[1];
  if (type == kSentencePiece) {
    read_sentence_pieces(lines, added, spec);
  } else if (type == kTiktoken || type == kByteLevel) {
    read_byte_level(type, lines, added, source);
  } else if (type == kPipeline) {
    read_mtok(ByteReader(lines.rest()), source);
  } else {
    fail_unsupported_tokenizer("its type", type == kWordPiece ? "WordPiece" : std::to_string(type));
  }
  if (spec.vocabulary.size() == 0) fail("it has no tokens. Download it again");
  // The leading tokens are those that the exporter found before an "A", so a space may be among them.
  const std::vector<int64_t> leading(ids.end() - counts[2], ids.end());
  const auto is_added = [&](int64_t id) { return added.contains(id) && spec.vocabulary.contains(id); };
  if (std::ranges::count_if(leading, is_added) > 1)
    fail("it puts several tokens before a text, and only one is supported");
  if (!leading.empty() && is_added(leading[0])) spec.bos = static_cast<Token>(leading[0]);
}

}  // namespace

std::string_view infer_pre_tokenizer(const Vocabulary& vocabulary) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_letter = [](char c) { return (c | ' ') >= 'a' && (c | ' ') <= 'z'; };
  bool joins_digits = false;
  bool joins_sign_to_word = false;  // as GPT-4's pattern and its descendants do, and GPT-2's does not
  for (Token id = 0; vocabulary.contains(id); ++id) {
    const std::string_view token = vocabulary[id];
    if (token.size() < 2) continue;
    joins_digits |= is_digit(token[0]) && is_digit(token[1]);
    joins_sign_to_word |= (token[0] == '.' || token[0] == '(') && is_letter(token[1]);
  }
  if (joins_sign_to_word) return joins_digits ? "llama-bpe" : vocabulary.find("[INST]") ? "tekken" : "qwen2";
  if (vocabulary.find("<|begin_of_sentence|>") || vocabulary.find("<｜begin▁of▁sentence｜>")) return "deepseek-llm";
  return joins_digits ? "gpt-2" : "smollm";
}

TextSource read_tokenizer_file(const std::filesystem::path& path) {
  const std::string bytes = read_file(path, kMaxTokenizerBytes);
  refuse_placeholder(path, bytes);
  TextSource source{.tokenizer_path = path};
  with_subject(path.string(), [&] { read_tokenizer(Lines(bytes), source); });
  return source;
}

}  // namespace tovrin::mnn
