#include "text/chat/reply_parser.h"

#include <algorithm>
#include <utility>

namespace tovrin {
namespace {

constexpr std::string_view kFunctionStart = "<function=";
constexpr std::string_view kFunctionEnd = "</function>";
constexpr std::string_view kArgumentsMark = "[ARGS]";
constexpr std::string_view kGemmaHead = "call:";
constexpr std::string_view kChannelStart = "<|channel>";
constexpr std::string_view kChannelEnd = "<channel|>";
constexpr size_t kMaxHeadBytes = 256;  // from a call's mark to its body
constexpr size_t kNowhere = std::string_view::npos;

struct Punctuation {
  std::vector<std::string_view> marks;
  std::string_view closer;     // may follow a call's body
  std::string_view separator;  // after a call, starts another
};

Punctuation punctuation_of(CallSyntax syntax) {
  switch (syntax) {
    case CallSyntax::kTaggedJson:
      return {{"<tool_call>"}, "</tool_call>", ""};
    case CallSyntax::kTaggedXml:
      return {{"<tool_call>", kFunctionStart}, "</tool_call>", ""};  // Qwen3-Coder often leaves the outer tag out.
    case CallSyntax::kBareJson:
      return {{}, "", ";"};
    case CallSyntax::kMistralList:
      return {{"[TOOL_CALLS]"}, "]", ","};
    case CallSyntax::kMistralArgs:
      return {{"[TOOL_CALLS]"}, "", ""};
    case CallSyntax::kGemma:
      return {{"<|tool_call>"}, "<tool_call|>", ""};
    case CallSyntax::kNone:
      break;
  }
  return {};
}

}  // namespace

ReplyParser::ReplyParser(ReplyFormat format, std::shared_ptr<const Json> tools, Start start)
    : format_(format), tools_(std::move(tools)), state_(start == Start::kFresh ? State::kOpening : State::kText) {
  if (start == Start::kInReasoning) state_ = State::kReasoning;
  if (!tools_) format_.calls = CallSyntax::kNone;
  text_marks_ = punctuation_of(format_.calls).marks;
  // Gemma 4 may call before it has closed its thought, and write a channel's marks anywhere.
  if (format_.calls == CallSyntax::kGemma) reasoning_marks_ = text_marks_;
  reasoning_marks_.push_back(format_.reasoning_end);
  if (format_.reasoning_end == kChannelEnd) text_marks_.insert(text_marks_.end(), {kChannelStart, kChannelEnd});
}

std::vector<ReplyPiece> ReplyParser::push(std::string_view text) {
  buffer_ += text;
  return advance();
}

std::vector<ReplyPiece> ReplyParser::finish() {
  has_ended_ = true;
  std::vector<ReplyPiece> pieces = advance();
  if (state_ == State::kText && !spaces_.empty()) pieces.push_back({ReplyPiece::Kind::kText, std::move(spaces_)});
  spaces_.clear();
  return pieces;
}

std::vector<ReplyPiece> ReplyParser::advance() {
  const auto read = [this] {
    switch (state_) {
      case State::kOpening:
        return read_opening();
      case State::kReasoning:
        return read_reasoning();
      case State::kBetween:
        return read_between();
      case State::kText:
        return read_text();
      case State::kCall:
        break;
    }
    return read_call();
  };
  held_ = buffer_;
  while (read()) {
  }
  buffer_.erase(0, buffer_.size() - std::exchange(held_, {}).size());
  return std::exchange(pieces_, {});
}

bool ReplyParser::read_opening() {
  const std::string_view rest = without_leading_spaces(held_);
  spaces_ += held_.substr(0, held_.size() - rest.size());
  held_ = rest;
  if (may_become(held_, format_.reasoning_start)) return false;
  if (held_.starts_with(format_.reasoning_start)) {
    held_.remove_prefix(format_.reasoning_start.size());
    state_ = State::kReasoning;
    return true;
  }
  if (format_.calls == CallSyntax::kBareJson && held_.starts_with('{')) return begin_call(0);
  state_ = State::kText;
  return true;
}

bool ReplyParser::read_reasoning() {
  if (!has_reasoning_) skip_spaces();
  const std::string_view mark = emit_until(ReplyPiece::Kind::kReasoning, reasoning_marks_);
  if (mark.empty()) return false;
  if (mark != format_.reasoning_end) return begin_call(mark.size());
  held_.remove_prefix(mark.size());
  state_ = State::kBetween;
  return true;
}

// After the reasoning or a call.
bool ReplyParser::read_between() {
  skip_spaces();
  if (held_.empty()) return false;
  if (follows_call_) {
    const auto [marks, closer, separator] = punctuation_of(format_.calls);
    if (!closer.empty() && closer.starts_with(held_) && held_ != closer) {
      if (has_ended_) held_ = {};  // The reply was cut inside it.
      return false;
    }
    if (!closer.empty() && held_.starts_with(closer)) {
      held_.remove_prefix(closer.size());
      follows_call_ = false;
      return true;
    }
    if (!separator.empty() && held_.starts_with(separator)) return begin_call(separator.size());
  }
  if (format_.calls == CallSyntax::kBareJson && held_.starts_with('{')) return begin_call(0);
  state_ = State::kText;
  return true;
}

bool ReplyParser::read_text() {
  const std::string_view mark = emit_until(ReplyPiece::Kind::kText, text_marks_);
  if (mark.empty()) return false;
  if (mark != kChannelStart && mark != kChannelEnd)
    return begin_call(mark == kFunctionStart ? 0 : mark.size());  // That one is part of the body.
  if (may_become(held_, format_.reasoning_start)) return false;
  const bool thinks_again = held_.starts_with(format_.reasoning_start);
  held_.remove_prefix(thinks_again ? format_.reasoning_start.size() : mark.size());
  if (thinks_again) {
    state_ = State::kReasoning;
    has_reasoning_ = false;
  }
  return true;
}

// Returns the first of `marks`, which the held text then starts with. Empty if there is none yet.
std::string_view ReplyParser::emit_until(ReplyPiece::Kind kind, std::span<const std::string_view> marks) {
  size_t start = kNowhere;
  size_t unsettled = 0;
  std::string_view first;
  for (const std::string_view mark : marks) {
    if (const size_t found = held_.find(mark); found < start) {
      start = found;
      first = mark;
    }
    unsettled = std::max(unsettled, unsettled_bytes(mark));
  }
  emit(kind, start == kNowhere ? held_.size() - unsettled : start);
  return first;
}

bool ReplyParser::begin_call(size_t mark_bytes) {
  scan_ = {.mark_bytes = mark_bytes};
  state_ = State::kCall;
  return true;
}

bool ReplyParser::read_call() {
  const auto give_up = [this](size_t bytes) {
    emit(ReplyPiece::Kind::kText, bytes);
    state_ = State::kText;
    return true;
  };
  if (scan_.body == kNowhere) {
    const std::optional<bool> has_body = find_body();
    if (!has_body && !has_ended_) return false;
    if (!has_body.value_or(false)) return give_up(scan_.mark_bytes);
  }
  const std::optional<size_t> end = format_.calls == CallSyntax::kTaggedXml ? find_xml_end()
                                    : format_.calls == CallSyntax::kGemma   ? find_gemma_end()
                                                                            : find_json_end();
  if (!end) return has_ended_ && give_up(held_.size());
  std::optional<ToolCall> call = call_until(*end);
  if (!call) return give_up(*end);
  pieces_.push_back({ReplyPiece::Kind::kCall, "", *std::move(call)});
  held_.remove_prefix(*end);
  follows_call_ = true;
  state_ = State::kBetween;
  return true;
}

// Whether a call's body follows the mark. Empty if that is not known yet. A call with no mark starts with its body.
std::optional<bool> ReplyParser::find_body() {
  const std::string_view ahead = held_.substr(scan_.mark_bytes, kMaxHeadBytes);
  const size_t found = ahead.find(format_.calls == CallSyntax::kTaggedXml ? kFunctionStart : "{");
  if (found == kNowhere) return ahead.size() < kMaxHeadBytes ? std::nullopt : std::optional(false);
  scan_.at = scan_.body = scan_.mark_bytes + found;
  if (format_.calls == CallSyntax::kMistralArgs) return head().ends_with(kArgumentsMark);
  if (format_.calls == CallSyntax::kGemma) return head().starts_with(kGemmaHead);
  return head().empty() || (format_.calls == CallSyntax::kMistralList && head() == "[");
}

std::string_view ReplyParser::head() const {
  return without_trailing_spaces(without_leading_spaces(held_.substr(scan_.mark_bytes, scan_.body - scan_.mark_bytes)));
}

// Only follows strings and braces. Whether it is JSON is asked once, at the end.
std::optional<size_t> ReplyParser::find_json_end() {
  while (scan_.at < held_.size()) {
    const char c = held_[scan_.at++];
    if (std::exchange(scan_.is_escaped, false)) continue;
    if (c == '"') scan_.in_string = !scan_.in_string;
    if (scan_.in_string) {
      scan_.is_escaped = c == '\\';
    } else if (c == '{') {
      ++scan_.depth;
    } else if (c == '}' && --scan_.depth == 0) {
      return scan_.at;
    }
  }
  return std::nullopt;
}

std::optional<size_t> ReplyParser::find_gemma_end() {
  for (; scan_.at < held_.size() && !may_become(held_.substr(scan_.at), kGemmaQuote); ++scan_.at) {
    if (held_.substr(scan_.at).starts_with(kGemmaQuote)) scan_.in_string = !scan_.in_string;
    if (scan_.in_string) continue;
    if (held_[scan_.at] == '{') ++scan_.depth;
    if (held_[scan_.at] == '}' && --scan_.depth == 0) return scan_.at + 1;
  }
  return std::nullopt;
}

// The first closing tag that is not inside a value.
std::optional<size_t> ReplyParser::find_xml_end() {
  for (size_t end = held_.find(kFunctionEnd, scan_.at); end != kNowhere; end = held_.find(kFunctionEnd, end + 1)) {
    const std::string_view inside = without_trailing_spaces(held_.substr(0, end));
    if (inside.ends_with("</parameter>") || inside.find("<parameter=") == kNowhere) return end + kFunctionEnd.size();
  }
  scan_.at = std::max(held_.size(), kFunctionEnd.size()) - kFunctionEnd.size();
  return std::nullopt;
}

std::optional<ToolCall> ReplyParser::call_until(size_t end) const {
  const std::string_view body = held_.substr(scan_.body, end - scan_.body);
  if (format_.calls == CallSyntax::kTaggedXml) return read_xml_call(body, *tools_);
  if (format_.calls == CallSyntax::kMistralArgs) return read_named_call(head().substr(0, head().find('[')), body);
  if (format_.calls == CallSyntax::kGemma) return read_gemma_call(head().substr(kGemmaHead.size()), body);
  std::optional<ToolCall> call = read_json_call(body);
  // With no mark, only a tool's name tells a call from an answer in JSON.
  if (call && format_.calls == CallSyntax::kBareJson && find_tool(*tools_, call->name) == nullptr) return std::nullopt;
  return call;
}

bool ReplyParser::may_become(std::string_view text, std::string_view mark) const {
  return !has_ended_ && text.size() < mark.size() && mark.starts_with(text);
}

// How many of the last held bytes may be the start of `mark`.
size_t ReplyParser::unsettled_bytes(std::string_view mark) const {
  size_t bytes = std::min(held_.size(), mark.size());
  while (bytes > 0 && !may_become(held_.substr(held_.size() - bytes), mark)) --bytes;
  return bytes;
}

void ReplyParser::skip_spaces() {
  spaces_.clear();
  held_ = without_leading_spaces(held_);
}

// Takes the first `bytes` of the held text. Spaces at their end wait for what follows, if that could be a mark.
void ReplyParser::emit(ReplyPiece::Kind kind, size_t bytes) {
  const std::string_view all = held_.substr(0, bytes);
  const bool is_reasoning = kind == ReplyPiece::Kind::kReasoning;
  const std::string_view text = is_reasoning || !text_marks_.empty() ? without_trailing_spaces(all) : all;
  if (!text.empty()) {
    pieces_.push_back({kind, std::exchange(spaces_, {}).append(text)});
    has_reasoning_ = has_reasoning_ || is_reasoning;
  }
  spaces_ += all.substr(text.size());
  held_.remove_prefix(bytes);
}

}  // namespace tovrin
