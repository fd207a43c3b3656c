#include "server/queries.h"

#include <fmt/chrono.h>

#include <array>
#include <ctime>

#include "server/writer.h"
#include "serving/prompting.h"
#include "text/tokenizer/tokenizer.h"
#include "text/tokenizer/unicode.h"

namespace tovrin::server {
namespace {

std::string rfc3339(std::time_t seconds) { return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(seconds)); }

}  // namespace

Json list_of_models(const ModelStore& models, int64_t created) {
  const std::optional<ModelStore::Loaded> loaded = models.loaded();
  Json list = {{"object", "list"}, {"data", Json::array()}, {"has_more", false}};
  for (const std::string& name : models.names()) {
    const bool is_loaded = loaded && loaded->name == name;
    list["data"].push_back({{"id", name},
                            {"object", "model"},
                            {"created", created},
                            {"owned_by", "tovrin"},
                            {"type", "model"},
                            {"display_name", name},
                            {"created_at", rfc3339(created)},
                            {"lifecycle", "active"},
                            {"loaded", is_loaded},
                            {"max_input_tokens", is_loaded ? Json(loaded->context) : Json()}});
    list.emplace("first_id", name);
    list["last_id"] = name;
  }
  return list;
}

Json one_model(const ModelStore& models, std::string_view name, int64_t created) {
  const Json list = list_of_models(models, created);
  for (const Json& model : list["data"]) {
    if (model["id"].get_ref<const std::string&>() == name) return model;
  }
  throw HttpError(404, fmt::format("there is no model {}", in_quotes(name)), "model_not_found");
}

Json tokenize_query(const Fields& body, const ServedModel& model) {
  const Tokenizer& tokenizer = *model.assets->tokenizer;
  const std::vector<Token> tokens = tokenizer.encode(
      body.required_text("content"), {body.flag("add_special") == true, body.flag("parse_special") != false});
  if (body.flag("with_pieces") != true) return {{"tokens", tokens}};
  if (tokens.size() > kMaxListItems) body.refuse("with_pieces", fmt::format("it takes up to {} tokens", kMaxListItems));
  Json entries = Json::array();
  for (const Token token : tokens) {
    const std::string_view piece = tokenizer.piece(token);
    const bool is_text = valid_prefix_bytes(piece) == piece.size();
    entries.push_back(
        {{"id", token}, {"piece", is_text ? Json(piece) : Json(std::vector<uint8_t>(piece.begin(), piece.end()))}});
  }
  return {{"tokens", std::move(entries)}};
}

Json detokenize_query(const Fields& body, const ServedModel& model) {
  if (body.find("tokens") == nullptr) body.refuse("tokens", "it is missing");
  std::string text;
  for (const Token token : read_tokens(*body.find("tokens"), "tokens", model)) {
    text += model.assets->tokenizer->piece(token);
    if (text.size() > kMaxBodyBytes) body.refuse("tokens", fmt::format("they make over {} MiB", kMaxBodyBytes >> 20));
  }
  return {{"content", text}};
}

Json count_messages_query(const Fields& body, const ServedModel& model) {
  return {{"input_tokens", make_prompt(read_messages_request(body, model), model).prompt.tokens.size()}};
}

Json count_responses_query(const Fields& body, const ServedModel& model) {
  return {{"object", "response.input_tokens"},
          {"input_tokens", make_prompt(read_responses_request(body, model), model).prompt.tokens.size()}};
}

}  // namespace tovrin::server
