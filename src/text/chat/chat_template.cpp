#include "text/chat/chat_template.h"

#include <optional>

#include "text/chat/message_shapes.h"
#include "text/jinja/json_value.h"
#include "text/jinja/template.h"

namespace tovrin {

// A template that does not parse is an error only for the requests that need it.
struct NamedTemplate {
  std::string subject;
  std::optional<jinja::Template> parsed;
  std::string error;
};

namespace {

using jinja::Budget;
using jinja::Dict;
using jinja::Value;

std::optional<NamedTemplate> parse_named(const std::map<std::string, std::string>& sources, const std::string& name) {
  const auto source = sources.find(name);
  if (source == sources.end()) return std::nullopt;
  NamedTemplate result{name == "default" ? "chat template" : fmt::format("chat template \"{}\"", name)};
  try {
    if (source->second.find_first_not_of(" \t\r\n") == std::string::npos) {
      fail("it is empty; give another with --chat-template-file");
    }
    result.parsed.emplace(source->second);
  } catch (const Error& error) {
    result.error = fmt::format("{}: {}", result.subject, error.what());
  }
  return result;
}

PromptText to_prompt(jinja::TextView text) {
  PromptText prompt{std::string(text.bytes), {}};
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.origin(at) != jinja::Origin::kContent) continue;
    if (prompt.content.empty() || prompt.content.back().end != at) prompt.content.push_back({at, at});
    ++prompt.content.back().end;
  }
  return prompt;
}

size_t count_occurrences(std::string_view text, std::string_view word) {
  size_t count = 0;
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

// After a message with both text and calls, Gemma 4's published template ends the turn and starts none.
void reopen_gemmas_turn(PromptText& prompt) {
  constexpr std::string_view kTurnEnd = "<turn|>\n";
  if (!prompt.text.ends_with(kTurnEnd)) return;
  if (prompt.content.empty() || prompt.content.back().end <= prompt.text.size() - kTurnEnd.size())
    prompt.text += "<|turn>model\n";
}

// Renders one request. Its messages reach the template as they came, unless the template would fail on them or print
// Python's spelling of a list or of None. Every attempt draws on the one budget.
class Rendering {
 public:
  Rendering(const jinja::Template& source, const ChatRequest& request,
            const std::map<std::string, std::string>& special_tokens)
      : source_(source), messages_(request.messages, budget_), variables_(budget_) {
    for (const auto& [name, token] : special_tokens) variables_.set(name, Value(token, budget_));
    variables_.set("documents", Value());
    if (request.template_kwargs) {
      const Value kwargs = jinja::from_json(*request.template_kwargs, budget_);
      for (const auto& [name, value] : kwargs.dict()) variables_.set(name, value);
    }
    variables_.set("tools", request.tools ? jinja::from_json(*request.tools, budget_) : Value());
    variables_.set("add_generation_prompt", Value(request.add_generation_prompt));
  }

  PromptText run() {
    RoleSet keeps_parts;
    for (size_t role = 0; role < keeps_parts.size(); ++role) {
      keeps_parts[role] = messages_.roles_with_parts()[role] && reads_parts(role);
    }
    return render_adapting({.keeps_parts = keeps_parts});
  }

 private:
  bool reads_parts(size_t role) {
    const MessageShape shape{.keeps_parts = RoleSet().set(role), .probes_parts = true};
    const std::optional<PromptText> probe = attempt([&] { return render_adapting(shape); });
    return probe && probe->text.find(kProbeText) != std::string::npos;
  }

  PromptText render_adapting(MessageShape shape) {
    try {
      return render_adapting_content(shape);
    } catch (const Error&) {
      if (budget_.ran_out() || !messages_.has_tool_calls()) throw;
      shape.encodes_arguments = true;
      if (auto prompt = attempt([&] { return render_adapting_content(shape); })) return *std::move(prompt);
      throw;
    }
  }

  PromptText render_adapting_content(const MessageShape& shape) {
    if (!messages_.lacks_content()) return render(shape);
    MessageShape filled_shape = shape;
    filled_shape.fills_content = true;
    std::optional<PromptText> as_given = attempt([&] { return render(shape); });
    if (!as_given) return render(filled_shape);
    if (const size_t nones = count_occurrences(as_given->text, "None"); nones > 0) {
      std::optional<PromptText> filled = attempt([&] { return render(filled_shape); });
      if (filled && count_occurrences(filled->text, "None") < nones) return *std::move(filled);
    }
    return *std::move(as_given);
  }

  // Empty if the template fails. Running out of budget says nothing about the shape, so that stays an error.
  template <typename Render>
  std::optional<PromptText> attempt(const Render& work) {
    try {
      return work();
    } catch (const Error&) {
      if (budget_.ran_out()) throw;
      return std::nullopt;
    }
  }

  PromptText render(const MessageShape& shape) {
    variables_.set("messages", messages_.in_shape(shape));
    return to_prompt(source_.render(variables_, budget_).view());
  }

  const jinja::Template& source_;
  Budget budget_;
  Messages messages_;
  Dict variables_;
};

}  // namespace

struct ChatTemplate::Parts {
  std::optional<NamedTemplate> plain;
  std::optional<NamedTemplate> tool_use;
  std::map<std::string, std::string> special_tokens;
};

ChatTemplate::ChatTemplate(const std::map<std::string, std::string>& sources,
                           const std::map<std::string, std::string>& special_tokens)
    : parts_(std::make_shared<const Parts>(
          Parts{parse_named(sources, "default"), parse_named(sources, "tool_use"), special_tokens})) {
  if (!parts_->plain && !parts_->tool_use) {
    fail("the model has no {}chat template; give one with --chat-template-file", sources.empty() ? "" : "default ");
  }
  if (parts_->plain && !parts_->plain->parsed) throw Error(parts_->plain->error);
}

PromptText ChatTemplate::render(const ChatRequest& request) const {
  const std::optional<NamedTemplate>& chosen = request.tools && parts_->tool_use ? parts_->tool_use : parts_->plain;
  if (!chosen) fail("the model has a chat template only for requests with tools; give one with --chat-template-file");
  if (!chosen->parsed) throw Error(chosen->error);
  PromptText prompt =
      with_subject(chosen->subject, [&] { return Rendering(*chosen->parsed, request, parts_->special_tokens).run(); });
  if (request.add_generation_prompt) reopen_gemmas_turn(prompt);
  return prompt;
}

}  // namespace tovrin
