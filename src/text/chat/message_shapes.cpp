#include "text/chat/message_shapes.h"

#include "text/jinja/json_value.h"
#include "text/jinja/printing.h"

namespace tovrin {
namespace {

using jinja::Budget;
using jinja::Dict;
using jinja::List;
using jinja::Origin;
using jinja::Type;
using jinja::Value;

// None if the key is missing.
Value member(const Value& object, std::string_view key) {
  const Value* value = object.dict().find(key);
  return value != nullptr ? *value : Value();
}

Value with_member(const Value& object, std::string_view key, Value value) {
  Dict changed = object.dict().copy();
  changed.set(key, std::move(value));
  return Value(std::move(changed));
}

Value to_value(const ChatMessage& message, Budget& budget) {
  Dict fields = message.original ? jinja::from_json(*message.original, budget).dict().copy() : Dict(budget);
  const bool known = known_role_index(message.role) < kKnownRoles.size();
  fields.set("role", Value(message.role, budget, known ? Origin::kTemplate : Origin::kContent));
  if (!message.original) fields.set("content", Value(message.content, budget, Origin::kContent));
  return Value(std::move(fields));
}

Value encode_arguments(const Value& function, Budget& budget) {
  const Value encoded = jinja::to_json(member(function, "arguments"), {}, budget);
  return with_member(function, "arguments", Value(encoded.bytes(), budget, Origin::kContent));
}

Value encode_calls(const Value& calls, Budget& budget) {
  List encoded(budget);
  for (const Value& call : calls.list()) {
    const Value function = member(call, "function");
    encoded.push(function.is_none() ? encode_arguments(call, budget)
                                    : with_member(call, "function", encode_arguments(function, budget)));
  }
  return Value(std::move(encoded));
}

}  // namespace

Messages::Messages(const std::vector<ChatMessage>& messages, Budget& budget)
    : messages_(messages), budget_(budget), values_(budget) {
  for (const ChatMessage& message : messages) {
    const Value value = to_value(message, budget);
    const Value content = member(value, "content");
    if (content.is(Type::kList)) roles_with_parts_.set(known_role_index(message.role));
    lacks_content_ = lacks_content_ || content.is_none();
    has_tool_calls_ = has_tool_calls_ || member(value, "tool_calls").is_true();
    values_.push(value);
  }
}

std::optional<Value> Messages::reshape_content(size_t index, const MessageShape& shape) const {
  const Value content = member(values_[index], "content");
  if (content.is_none() && shape.fills_content) return Value("", budget_);
  if (!content.is(Type::kList)) return std::nullopt;
  const ChatMessage& message = messages_[index];
  if (!shape.keeps_parts[known_role_index(message.role)]) return Value(message.content, budget_, Origin::kContent);
  if (!shape.probes_parts) return std::nullopt;
  Dict part(budget_);
  part.set("type", Value("text", budget_));
  part.set("text", Value(kProbeText, budget_));
  return Value(List(budget_, {Value(std::move(part))}));
}

Value Messages::in_shape(const MessageShape& shape) const {
  List shaped(budget_);
  for (size_t i = 0; i < values_.size(); ++i) {
    Value message = values_[i];
    if (const std::optional<Value> content = reshape_content(i, shape)) {
      message = with_member(message, "content", *content);
    }
    if (const Value calls = member(message, "tool_calls"); shape.encodes_arguments && calls.is_true()) {
      message = with_member(message, "tool_calls", encode_calls(calls, budget_));
    }
    shaped.push(std::move(message));
  }
  return Value(std::move(shaped));
}

}  // namespace tovrin
