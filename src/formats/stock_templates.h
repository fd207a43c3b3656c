// Chat templates for models whose files have none in Jinja.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/text_source.h"

namespace tovrin {

// In each turn, "%s" stands for the message. A reply is asked for with what precedes it in `assistant`.
struct TurnFormats {
  std::string opening, system, user, assistant;
};

// A Jinja template that writes those.
std::string template_of(const TurnFormats& formats);

struct StockTemplate {
  std::string_view family;  // for messages
  std::string source;
};

// That of the family whose turn markers `vocabulary` has.
std::optional<StockTemplate> template_for(const Vocabulary& vocabulary);

// TinyLlama's markers are plain text, so its vocabulary does not tell.
StockTemplate tinyllama_template();

void use_stock_template(StockTemplate stock, TextSource& source);

}  // namespace tovrin
