// tokenizer.mtok is tokenizer.json in binary. A stage is a tag and its fields, and a string has a 16-bit length.
#include <algorithm>
#include <unordered_set>

#include "formats/gguf/gguf_pre_tokenizers.h"
#include "formats/mnn/tokenizer_file.h"
#include "formats/reader_support.h"
#include "text/tokenizer/spelling.h"

namespace tovrin::mnn {
namespace {

class MtokReader {
 public:
  MtokReader(ByteReader reader, TextSource& source) : in_(reader), source_(source), spec_(source.tokenizer) {}

  void read() {
    read_normalizer();
    read_pre_tokenizer();
    const std::vector<RankedPair> merges = read_model();
    skip_decoder();
    read_added_tokens();
    StringList spellings;
    for (const std::string_view spelling : by_id_) spellings.push_back(spelling);
    spec_.vocabulary = Vocabulary(std::move(spellings));
    resolve_merges(merges);
    if (spec_.bpe.byte_fallback) spec_.bpe.unknown = spec_.vocabulary.find("<unk>");
    spec_.bpe.fuse_unknown = spec_.bpe.byte_fallback;
    if (respells_ && !spec_.bpe.byte_fallback) {
      spec_.bpe.ignore_merges = find_gguf_pre_tokenizer(infer_pre_tokenizer(spec_.vocabulary)).ignore_merges;
    }
    read_chat_settings();
  }

 private:
  struct RankedPair {
    uint32_t left, right, rank;
  };

  std::string text() { return std::string(in_.read_string<uint16_t>()); }
  bool flag() { return in_.read<uint8_t>() != 0; }

  uint8_t stage() {
    constexpr size_t kMaxStages = 64;
    if (++stages_ > kMaxStages) fail("it has more than {} stages", kMaxStages);
    return in_.read<uint8_t>();
  }

  void read_sequence(void (MtokReader::*read_stage)()) {
    for (auto count = in_.read<uint32_t>(); count > 0; --count) (this->*read_stage)();
  }

  void read_normalizer() {
    enum : uint8_t { kNone = 0, kPrepend = 2, kReplace = 3, kSequence = 4, kTable = 6 };
    const uint8_t tag = stage();
    if (tag == kPrepend) {
      spec_.normalizer.emplace_back(Prepend{text()});
    } else if (tag == kReplace) {
      const Replace step{text(), text()};
      if (step.from.empty()) fail_unsupported_tokenizer("a normalizer", "Replace, with a regular expression");
      spec_.normalizer.emplace_back(step);
    } else if (tag == kSequence) {
      read_sequence(&MtokReader::read_normalizer);
    } else if (tag == kTable) {
      spec_.normalizer.emplace_back(read_unicode_table());
    } else if (tag != kNone) {
      fail_unsupported_tokenizer("a normalizer's tag", std::to_string(tag));
    }
  }

  // What NFC or NFKC does to each character alone. Only the second touches the no-break space.
  UnicodeForm read_unicode_table() {
    UnicodeForm form;
    for (auto count = in_.read<uint32_t>(); count > 0; --count) {
      form.compatibility |= in_.read<uint32_t>() == 0xA0;
      in_.read_string<uint16_t>();
    }
    return form;
  }

  void respell(Respell alphabet) {
    if (std::exchange(respells_, true)) fail("it has a second ByteLevel or Metaspace, and only one is supported");
    spec_.pre_tokenizer.emplace_back(alphabet);
  }

  void read_pre_tokenizer() {
    enum : uint8_t { kNone = 0, kByteLevel = 1, kDigits = 2, kSpaces = 3, kSplit = 4, kSequence = 6 };
    using enum Split::Behavior;
    std::vector<PreTokenizerStep>& steps = spec_.pre_tokenizer;
    const uint8_t tag = stage();
    if (tag == kByteLevel) {
      if (flag()) steps.emplace_back(Split{std::string(kGpt2Pattern)});
      respell(Respell::ByteLevel);
    } else if (tag == kDigits) {
      steps.emplace_back(Split{std::string(kDigitPattern), flag() ? Isolated : Contiguous});
    } else if (tag == kSpaces) {  // The options that are lost are taken to be Llama 2's and Mistral's.
      if (const std::string mark = text(); mark != kMetaspace) fail_unsupported_tokenizer("Metaspace's mark", mark);
      respell(Respell::Metaspace);
      if (flag()) steps.emplace_back(WordPrefix{std::string(kMetaspace), true});
    } else if (tag == kSplit) {
      Split split{.pattern = text(), .invert = flag()};
      const auto behavior = in_.read<uint8_t>();
      split.behavior = behavior == 0 ? Isolated : behavior == 1 ? Removed : MergedWithPrevious;
      steps.emplace_back(std::move(split));
    } else if (tag == kSequence) {
      read_sequence(&MtokReader::read_pre_tokenizer);
    } else if (tag != kNone) {
      fail_unsupported_tokenizer("a pre-tokenizer's tag", std::to_string(tag));
    }
  }

  std::string_view& place_of(uint32_t id) {
    if (id >= Vocabulary::kMaxTokens) fail("it has the id {}, and the limit is {} tokens", id, Vocabulary::kMaxTokens);
    if (id >= by_id_.size()) by_id_.resize(id + 1);
    return by_id_[id];
  }

  // Tokens and merges are sorted for searching, and not by id or rank.
  std::vector<RankedPair> read_model() {
    if (const uint8_t tag = stage(); tag != 0)
      fail_unsupported_tokenizer("the model", tag == 1 ? "WordPiece" : "Unigram");
    const auto tokens = in_.read<uint32_t>();
    spec_.bpe.byte_fallback = flag();
    if (flag()) respell(Respell::ByteLevel);
    const auto merge_count = in_.read<uint32_t>();
    for (uint32_t i = 0; i < tokens; ++i) {
      const std::string_view spelling = in_.read_string<uint16_t>();
      place_of(in_.read<uint32_t>()) = spelling;
    }
    std::vector<RankedPair> merges;
    while (merges.size() < merge_count) merges.push_back(in_.read<RankedPair>());
    std::ranges::stable_sort(merges, {}, &RankedPair::rank);
    return merges;
  }

  void resolve_merges(const std::vector<RankedPair>& merges) {
    spec_.bpe.merges.reserve(merges.size());
    std::string joined;
    for (const RankedPair& merge : merges) {
      const bool has_parts = std::max(merge.left, merge.right) < by_id_.size() && !by_id_[merge.left].empty() &&
                             !by_id_[merge.right].empty();
      const std::optional<Token> token =
          has_parts ? spec_.vocabulary.find(joined.assign(by_id_[merge.left]).append(by_id_[merge.right]))
                    : std::nullopt;
      if (!token) fail("merge {} makes no token. The file is damaged: download it again", merge.rank);
      spec_.bpe.merges.push_back({*token, static_cast<uint32_t>(by_id_[merge.left].size())});
    }
  }

  // Decoding undoes the respelling, which is all that these do.
  void skip_decoder() {
    enum : uint8_t { kByteLevel, kByteFallback, kSpaces, kWordPiece, kFuse, kReplace, kStrip, kSequence };
    const uint8_t tag = stage();
    if (tag == kWordPiece || tag > kSequence) fail_unsupported_tokenizer("a decoder's tag", std::to_string(tag));
    if (tag == kSequence) read_sequence(&MtokReader::skip_decoder);
    if (tag == kSpaces || tag == kReplace || tag == kStrip) text();
    if (tag == kSpaces) flag();
    if (tag == kReplace) text();
    if (tag == kStrip) in_.take(8);
  }

  void read_added_tokens() {
    std::unordered_set<uint32_t> seen;
    for (auto count = in_.read<uint32_t>(); count > 0; --count) {
      const auto id = in_.read<uint32_t>();
      const AddedToken token{.id = static_cast<Token>(id), .special = flag(), .lstrip = flag(), .rstrip = flag()};
      const std::string_view spelling = in_.read_string<uint16_t>();
      if (spelling.empty() || !seen.insert(id).second) continue;
      place_of(id) = spelling;
      spec_.added_tokens.push_back(token);
    }
  }

  // Older files end sooner.
  void read_chat_settings() {
    if (in_.rest().empty()) return;
    const std::string_view chat_template = in_.read_string<uint32_t>();
    if (!chat_template.empty()) source_.chat_templates["default"] = chat_template;
    if (std::string eos = text(); !eos.empty()) source_.special_tokens["eos_token"] = std::move(eos);
    if (in_.rest().size() <= 1) return;
    in_.take(1);
    if (std::string bos = text(); !bos.empty()) source_.special_tokens["bos_token"] = std::move(bos);

    const bool starts_with_token = !in_.rest().empty() && in_.read<uint16_t>() > 0 && flag();
    if (const int64_t id = starts_with_token ? in_.read<uint32_t>() : int64_t{-1}; spec_.vocabulary.contains(id)) {
      spec_.bos = static_cast<Token>(id);
    }
  }

  ByteReader in_;
  TextSource& source_;
  TokenizerSpec& spec_;
  std::vector<std::string_view> by_id_;
  size_t stages_ = 0;
  bool respells_ = false;
};

}  // namespace

void read_mtok(ByteReader reader, TextSource& source) { MtokReader(reader, source).read(); }

}  // namespace tovrin::mnn
