#include "text/tokenizer/token_kind.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/string_utils.h"

namespace tovrin {
namespace {

// The tags that Gemma's vocabulary has as added tokens. They are how that model reads HTML, and no part of a chat.
constexpr auto kHtmlTags = std::to_array<std::string_view>({
    "a",   "b",   "bbox",  "blockquote", "body", "caption", "code",   "div",   "em", "footer", "h1",   "h2",
    "h3",  "h4",  "h5",    "h6",         "html", "i",       "iframe", "img",   "li", "s",      "span", "strong",
    "sub", "sup", "table", "tbody",      "td",   "tfoot",   "th",     "thead", "tr", "u",      "ul",
});

bool is_html_tag(std::string_view bracketed) {
  std::string_view name = bracketed.substr(1, bracketed.size() - 2);
  if (name.starts_with('/')) name.remove_prefix(1);
  return bracketed.starts_with('<') && std::ranges::find(kHtmlTags, name) != kHtmlTags.end();
}

// Some publishers make these control tokens: [THINK], [TOOL_CALLS], [ARGS], <｜tool▁sep｜>, Gemma 4's channel and
// quote.
bool is_about_reasoning_or_tools(std::string_view spelling) {
  const std::string name = to_lower(spelling);
  return name.find("think") != std::string::npos || name.find("tool") != std::string::npos || name == "[args]" ||
         name == "[call_id]" || name == "<|channel>" || name == "<channel|>" || name == "<|\"|>";
}

}  // namespace

bool is_bracketed(std::string_view spelling) {
  return spelling.size() > 2 && ((spelling.starts_with('<') && spelling.ends_with('>')) ||
                                 (spelling.starts_with('[') && spelling.ends_with(']')));
}

TokenKind kind_of_added_token(std::string_view spelling, bool special) {
  if (special) return is_about_reasoning_or_tools(spelling) ? TokenKind::Marker : TokenKind::Control;
  return is_bracketed(spelling) && !is_html_tag(spelling) ? TokenKind::Marker : TokenKind::Text;
}

}  // namespace tovrin
