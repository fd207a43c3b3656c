// Reads the whole text of one tool call. Anything that is not a call gives none.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"

namespace tovrin {

inline constexpr std::string_view kReplySpaces = " \t\r\n";

struct ToolCall {
  std::string name;
  std::string arguments;  // a JSON object

  bool operator==(const ToolCall&) const = default;
};

// 1 to 128 letters, digits and "_-.:/", which no format needs to escape.
bool is_tool_name(std::string_view name);

// The function of that name among OpenAI's `tools`, or null.
const Json* find_tool(const Json& tools, std::string_view name);

// {"name": "f", "arguments": {...}}, with "parameters" as another word for "arguments".
std::optional<ToolCall> read_json_call(std::string_view text);

std::optional<ToolCall> read_named_call(std::string_view name, std::string_view arguments);

// {a:1,b:[<|"|>text<|"|>]}: JSON, but with bare keys, and with strings between those marks that have no escapes.
inline constexpr std::string_view kGemmaQuote = "<|\"|>";
std::optional<ToolCall> read_gemma_call(std::string_view name, std::string_view arguments);

// <function=f><parameter=a>1</parameter></function>. Values are not quoted, so their types come from `tools`.
std::optional<ToolCall> read_xml_call(std::string_view text, const Json& tools);

// Whether such a value is taken as it stands, rather than read as JSON. `parameters` is the tool's schema.
bool is_text_parameter(const Json& parameters, const std::string& name);

// A value that has none of these is always read back as it was written.
inline constexpr auto kXmlValueEnds = std::to_array<std::string_view>({"</parameter>", "<parameter=", "</tool_call>"});

std::string_view without_leading_spaces(std::string_view text);
std::string_view without_trailing_spaces(std::string_view text);

}  // namespace tovrin
