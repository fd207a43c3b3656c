// The endpoints that run no model.
#pragma once

#include <cstdint>
#include <string>

#include "server/model_store.h"
#include "serving/fields.h"

namespace tovrin::server {

// These two have the fields of both OpenAI's and Anthropic's answers. `created` is in Unix seconds.
Json list_of_models(const ModelStore& models, int64_t created);
Json one_model(const ModelStore& models, std::string_view name, int64_t created);

// As in llama-server.
Json tokenize_query(const Fields& body, const ServedModel& model);
Json detokenize_query(const Fields& body, const ServedModel& model);

Json count_messages_query(const Fields& body, const ServedModel& model);
Json count_responses_query(const Fields& body, const ServedModel& model);

}  // namespace tovrin::server
