#include "formats/stock_templates.h"

#include "base/error.h"
#include "formats/reader_support.h"

namespace tovrin {
namespace {

std::string jinja_literal(std::string_view text) {
  std::string literal = "{{ '";
  for (const char c : text) {
    if (c == '\'' || c == '\\') literal += '\\';
    literal += c == '\r' ? "\\r" : std::string(1, c);
  }
  return literal + "' }}";
}

std::string_view before_message(std::string_view format) {
  const size_t at = format.find("%s");
  if (at == std::string_view::npos) fail("the template {} has no %s for the message", quote(format));
  return format.substr(0, at);
}

std::string jinja_turn(std::string_view format) {
  const std::string_view before = before_message(format);
  return jinja_literal(before) + "{{ message.content }}" + jinja_literal(format.substr(before.size() + 2));
}

// For a family whose turns differ only in the name of the role, which "{}" stands for.
TurnFormats by_role(std::string_view turn) {
  const auto format = [&](const char* role) { return fmt::format(fmt::runtime(turn), role); };
  return {"", format("system"), format("user"), format("assistant")};
}

}  // namespace

std::string template_of(const TurnFormats& formats) {
  return jinja_literal(formats.opening) + "{% for message in messages %}{% if message.role == 'system' %}" +
         jinja_turn(formats.system) + "{% elif message.role == 'assistant' %}" + jinja_turn(formats.assistant) +
         "{% else %}" + jinja_turn(formats.user) + "{% endif %}{% endfor %}{% if add_generation_prompt %}" +
         jinja_literal(before_message(formats.assistant)) + "{% endif %}";
}

std::optional<StockTemplate> template_for(const Vocabulary& vocabulary) {
  if (vocabulary.find("<|im_start|>")) {
    return StockTemplate{"ChatML", template_of(by_role("<|im_start|>{}\n%s<|im_end|>\n"))};
  }
  if (vocabulary.find("<|start_header_id|>") && vocabulary.find("<|eot_id|>")) {
    TurnFormats formats = by_role("<|start_header_id|>{}<|end_header_id|>\n\n%s<|eot_id|>");
    formats.opening = "<|begin_of_text|>";
    return StockTemplate{"Llama 3", template_of(formats)};
  }
  if (vocabulary.find("<start_of_turn>")) {  // A system message is the start of the first question.
    return StockTemplate{"Gemma", template_of({"<bos><start_of_turn>user\n", "%s\n\n", "%s<end_of_turn>\n",
                                               "<start_of_turn>model\n%s<end_of_turn>\n<start_of_turn>user\n"})};
  }
  return std::nullopt;
}

StockTemplate tinyllama_template() { return {"TinyLlama", template_of(by_role("<|{}|>\n%s</s>\n"))}; }

void use_stock_template(StockTemplate stock, TextSource& source) {
  source.chat_templates["default"] = std::move(stock.source);
  source.chat.stock_template = stock.family;
}

}  // namespace tovrin
