#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/chat/reply_format.h"
#include "text/chat/tool_call.h"

namespace tovrin {

struct ReplyPiece {
  enum class Kind { kReasoning, kText, kCall };

  Kind kind = Kind::kText;
  std::string text;  // never empty, except in a call
  ToolCall call;
};

// Splits a reply into reasoning, text and tool calls as it arrives. Nothing is ever taken back, and the result does not
// depend on where the reply was cut. A call comes out whole, as soon as it has closed; one that is malformed or never
// closes comes out as the text that it was. White space around reasoning and calls is dropped.
class ReplyParser {
 public:
  enum class Start { kFresh, kInReasoning, kInText };

  // `tools` is OpenAI's array. Without it, nothing is a call.
  ReplyParser(ReplyFormat format, std::shared_ptr<const Json> tools, Start start);

  std::vector<ReplyPiece> push(std::string_view text);

  // Ends the reply, and returns what was held back.
  std::vector<ReplyPiece> finish();

 private:
  enum class State { kOpening, kReasoning, kBetween, kText, kCall };

  // How far the call at the front of the held text has been read.
  struct Scan {
    size_t mark_bytes = 0;
    size_t body = std::string::npos;
    size_t at = 0;
    size_t depth = 0;
    bool in_string = false;
    bool is_escaped = false;
  };

  // Each returns whether it has moved to another state, rather than run out of text.
  bool read_opening();
  bool read_reasoning();
  bool read_between();
  bool read_text();
  bool read_call();

  std::vector<ReplyPiece> advance();
  bool begin_call(size_t mark_bytes);
  std::optional<bool> find_body();
  std::optional<size_t> find_json_end();
  std::optional<size_t> find_xml_end();
  std::optional<size_t> find_gemma_end();
  std::optional<ToolCall> call_until(size_t end) const;
  std::string_view head() const;
  bool may_become(std::string_view text, std::string_view mark) const;
  size_t unsettled_bytes(std::string_view mark) const;
  void skip_spaces();
  void emit(ReplyPiece::Kind kind, size_t bytes);
  std::string_view emit_until(ReplyPiece::Kind kind, std::span<const std::string_view> marks);

  ReplyFormat format_;
  std::shared_ptr<const Json> tools_;
  std::vector<std::string_view> text_marks_;  // that may stand anywhere in it
  std::vector<std::string_view> reasoning_marks_;
  State state_;
  std::string buffer_;
  std::string_view held_;  // the end of `buffer_`, while advance() runs
  std::string spaces_;     // come before `held_`, and are dropped if a mark follows
  Scan scan_;
  bool has_reasoning_ = false;
  bool follows_call_ = false;
  bool has_ended_ = false;
  std::vector<ReplyPiece> pieces_;
};

}  // namespace tovrin
