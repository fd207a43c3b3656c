// OpenAI's /v1/chat/completions and /v1/completions.
#include <fmt/ranges.h>

#include <algorithm>

#include "server/writer.h"
#include "text/tokenizer/tokenizer.h"
#include "text/tokenizer/unicode.h"

namespace tovrin::server {
namespace {

Json completion_usage(const Reply& reply, size_t prompt_tokens) {
  return {{"prompt_tokens", prompt_tokens},
          {"completion_tokens", reply.generated_tokens},
          {"total_tokens", prompt_tokens + reply.generated_tokens},
          {"prompt_tokens_details", {{"cached_tokens", reply.reused_tokens}}}};
}

// llama-server's object. The first token of a reply comes with the prompt, so the rate leaves it out.
Json completion_timings(const Reply& reply) {
  const auto rate = [](size_t tokens, double seconds) {
    return seconds > 0 ? static_cast<double>(tokens) / seconds : 0;
  };
  return {{"cache_n", reply.reused_tokens},
          {"prompt_n", reply.processed_tokens},
          {"prompt_ms", reply.prompt_seconds * 1000},
          {"prompt_per_second", rate(reply.processed_tokens, reply.prompt_seconds)},
          {"predicted_n", reply.generated_tokens},
          {"predicted_ms", reply.generation_seconds * 1000},
          {"predicted_per_second", rate(std::max<size_t>(reply.generated_tokens, 1) - 1, reply.generation_seconds)},
          {"draft_n", reply.drafted_tokens},
          {"draft_n_accepted", reply.accepted_tokens}};
}

// What the two share: one choice, in chunks that repeat the head.
class ChoiceWriter : public Writer {
 public:
  void break_off(const HttpError& error) override { send(openai_error(error)); }

 protected:
  ChoiceWriter(const Request& request, const ServedModel& model, std::string_view id_prefix, const char* chunk_object)
      : Writer(request, model),
        has_scores_(request.settings.alternatives.has_value()),
        head_({{"id", random_id(id_prefix)}, {"object", chunk_object}, {"created", created_}, {"model", model.name}}),
        streams_usage_(request.streams_usage) {}

  Json with_choice(const char* key, Json value, Json logprobs = nullptr, Json finish_reason = nullptr) const {
    Json result = head_;
    result["choices"].push_back({{"index", 0},
                                 {key, std::move(value)},
                                 {"logprobs", std::move(logprobs)},
                                 {"finish_reason", std::move(finish_reason)}});
    return result;
  }

  static const char* reason_for(Ending ending) {
    if (ending == Ending::kCalls) return "tool_calls";
    return ending == Ending::kStop ? "stop" : "length";
  }

  Json close(Json last_chunk, Json whole, const Reply& reply, size_t prompt_tokens) {
    whole["usage"] = completion_usage(reply, prompt_tokens);
    if (streams_usage_) {
      send(last_chunk);
      last_chunk["choices"] = Json::array();
      last_chunk["usage"] = whole["usage"];
    }
    last_chunk["timings"] = whole["timings"] = completion_timings(reply);
    send(last_chunk);
    send_line("[DONE]");
    return whole;
  }

  std::vector<uint8_t> bytes_of(Token token) const {
    const std::string_view piece = model_.assets->tokenizer->piece(token);
    return {piece.begin(), piece.end()};
  }

  // OpenAI's spelling for a token that is no whole characters.
  std::string name_of(Token token) const {
    const std::string_view piece = model_.assets->tokenizer->piece(token);
    if (valid_prefix_bytes(piece) == piece.size()) return std::string(piece);
    return fmt::format("bytes:\\x{:02x}", fmt::join(bytes_of(token), "\\x"));
  }

  const bool has_scores_;

 private:
  const Json head_;
  const bool streams_usage_;
};

class ChatWriter final : public ChoiceWriter {
 public:
  ChatWriter(const Request& request, const ServedModel& model)
      : ChoiceWriter(request, model, "chatcmpl-", "chat.completion.chunk") {}

  void begin(size_t /*prompt_tokens*/) override { send(with_choice("delta", message_)); }

  void add(const ReplyPiece& piece) override {
    if (piece.kind == ReplyPiece::Kind::kCall) {
      Json call = tool_call_entry(new_call_id("call_"), piece.call.name, piece.call.arguments);
      message_["tool_calls"].push_back(call);
      call["index"] = message_["tool_calls"].size() - 1;
      return send(with_choice("delta", {{"tool_calls", Json::array({call})}}));
    }
    const char* const key = piece.kind == ReplyPiece::Kind::kText ? "content" : "reasoning_content";
    if (message_[key].is_null()) message_[key] = "";
    append_text(message_[key], piece.text);
    send(with_choice("delta", {{key, piece.text}}));
  }

  void add_scores(std::span<const ScoredToken> scores) override {
    send(with_choice("delta", Json::object(), logprobs_of(scores)));
  }

  Json end(Ending ending, const Reply& reply, size_t prompt_tokens) override {
    if (message_["content"].is_null() && !message_.contains("tool_calls")) add({.text = ""});
    Json whole = with_choice("message", message_, has_scores_ ? logprobs_of(reply.scores) : Json(), reason_for(ending));
    whole["object"] = "chat.completion";
    return close(with_choice("delta", Json::object(), nullptr, reason_for(ending)), whole, reply, prompt_tokens);
  }

 private:
  Json logprobs_of(std::span<const ScoredToken> scores) const {
    const auto entry = [&](Token token, float logprob) -> Json {
      return {{"token", name_of(token)}, {"logprob", logprob}, {"bytes", bytes_of(token)}};
    };
    Json content = Json::array();
    for (const ScoredToken& score : scores) {
      content.push_back(entry(score.token, score.logprob));
      Json& top = content.back()["top_logprobs"] = Json::array();
      for (const auto& [token, logprob] : score.alternatives) top.push_back(entry(token, logprob));
    }
    return {{"content", std::move(content)}};
  }

  Json message_ = {{"role", "assistant"}, {"content", nullptr}};
};

class CompletionWriter final : public ChoiceWriter {
 public:
  CompletionWriter(const Request& request, const ServedModel& model)
      : ChoiceWriter(request, model, "cmpl-", "text_completion") {}

  void begin(size_t /*prompt_tokens*/) override {}
  void add(const ReplyPiece& piece) override { send(with_choice("text", piece.text)); }
  void add_scores(std::span<const ScoredToken> scores) override { send(with_choice("text", "", logprobs_of(scores))); }

  Json end(Ending ending, const Reply& reply, size_t prompt_tokens) override {
    characters_ = 0;
    const Json logprobs = has_scores_ ? logprobs_of(reply.scores) : Json();
    return close(with_choice("text", "", nullptr, reason_for(ending)),
                 with_choice("text", reply.text, logprobs, reason_for(ending)), reply, prompt_tokens);
  }

 private:
  Json logprobs_of(std::span<const ScoredToken> scores) {
    Json lists;
    for (const char* key : {"tokens", "token_logprobs", "top_logprobs", "text_offset"}) lists[key] = Json::array();
    for (const ScoredToken& score : scores) {
      Json top = Json::object();
      for (const auto& [token, logprob] : score.alternatives) top.emplace(name_of(token), logprob);
      lists["tokens"].push_back(name_of(score.token));
      lists["token_logprobs"].push_back(score.logprob);
      lists["top_logprobs"].push_back(std::move(top));
      lists["text_offset"].push_back(characters_);
      if (model_.assets->tokenizer->is_control(score.token)) continue;
      characters_ += std::ranges::count_if(bytes_of(score.token), [](uint8_t byte) { return byte >> 6 != 2; });
    }
    return lists;
  }

  size_t characters_ = 0;  // of the tokens so far
};

}  // namespace

std::unique_ptr<Writer> make_chat_writer(const Request& request, const Fields& /*body*/, const ServedModel& model) {
  return std::make_unique<ChatWriter>(request, model);
}

std::unique_ptr<Writer> make_completion_writer(const Request& request, const Fields& /*body*/,
                                               const ServedModel& model) {
  return std::make_unique<CompletionWriter>(request, model);
}

Json openai_error(const HttpError& error) {
  return {{"error",
           {{"message", error.what()},
            {"type", error.status < 500 ? "invalid_request_error" : "server_error"},
            {"param", nullptr},
            {"code", error.code != nullptr ? Json(error.code) : Json()}}}};
}

}  // namespace tovrin::server
