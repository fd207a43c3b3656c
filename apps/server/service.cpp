#include "server/service.h"

#include <algorithm>
#include <array>

#include "server/answer.h"
#include "server/queries.h"
#include "web/assets.h"

namespace tovrin::server {

// Takes JSON by POST, and either runs the model or answers a query.
struct Endpoint {
  std::string_view path;  // "/v1" in front is optional
  decltype(&read_chat_request) read;
  decltype(&make_chat_writer) make_writer;
  decltype(&tokenize_query) query;
};

namespace {

constexpr auto kEndpoints = std::to_array<Endpoint>({
    {"/chat/completions", read_chat_request, make_chat_writer, nullptr},
    {"/completions", read_completion_request, make_completion_writer, nullptr},
    {"/responses", read_responses_request, make_responses_writer, nullptr},
    {"/messages", read_messages_request, make_messages_writer, nullptr},
    {"/responses/input_tokens", nullptr, nullptr, count_responses_query},
    {"/messages/count_tokens", nullptr, nullptr, count_messages_query},
    {"/tokenize", nullptr, nullptr, tokenize_query},
    {"/detokenize", nullptr, nullptr, detokenize_query},
});

constexpr const char* kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

constexpr int kClientGoneStatus = 499;  // nginx's. Only the metrics see it
constexpr std::chrono::seconds kLongestSilence(10);

std::string_view unversioned(std::string_view path) { return path.starts_with("/v1/") ? path.substr(3) : path; }

HttpResponse json_response(const Json& value, int status = 200) {
  return {status, "application/json", json_text(value)};
}

HttpResponse error_response(const HttpError& error, const HttpRequest& request) {
  const bool is_anthropic =
      unversioned(request.path).starts_with("/messages") || !request.header("anthropic-version").empty();
  HttpResponse response = json_response(is_anthropic ? anthropic_error(error) : openai_error(error), error.status);
  if (error.status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (error.status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

}  // namespace

Service::Service(ServiceOptions options) : options_(std::move(options)), started_(unix_seconds()) {}

void Service::open(std::unique_ptr<ModelStore> models) {
  models_ = std::move(models);
  stage_ = Stage::kOpen;
}

HttpResponse Service::handle(const HttpRequest& request) {
  HttpResponse response;
  try {
    options_.access.check_site(request);
    response = route(request);
  } catch (const std::exception&) {
    response = error_response(current_error(), request);
  }
  options_.access.add_cors_headers(request, response);
  response.headers.emplace_back("Cache-Control", "no-store");
  response.headers.emplace_back("X-Content-Type-Options", "nosniff");
  metrics_.count_response(response.status);
  return response;
}

HttpResponse Service::route(const HttpRequest& request) {
  if (request.method == "OPTIONS") return {204};
  const std::string_view path = unversioned(request.path);
  const bool is_get = request.method == "GET" || request.method == "HEAD";
  if (const std::optional<WebFile> file = find_web_file(request.path); file && is_get && options_.has_page) {
    return {.media_type = std::string(file->media_type),
            .body = std::string(file->bytes),
            .headers = {{"Content-Security-Policy", kPagePolicy}, {"Referrer-Policy", "no-referrer"}}};
  }
  if (is_get && path == "/health") {
    check_open();
    return json_response({{"status", "ok"}});
  }

  options_.access.check_key(request);
  if (const auto endpoint = std::ranges::find(kEndpoints, path, &Endpoint::path); endpoint != kEndpoints.end()) {
    if (request.method == "POST") return post(*endpoint, request);
    HttpResponse response = error_response(HttpError(405, "this endpoint takes POST"), request);
    response.headers.emplace_back("Allow", "POST");
    return response;
  }
  check_open();
  constexpr std::string_view kOneModel = "/models/";
  if (is_get && path == "/models") return json_response(list_of_models(*models_, started_));
  if (is_get && path.starts_with(kOneModel)) {
    return json_response(one_model(*models_, path.substr(kOneModel.size()), started_));
  }
  if (is_get && path == "/metrics") return {200, "text/plain; version=0.0.4", metrics_.text(models_->loaded())};
  throw HttpError(404, fmt::format("there is no endpoint {}", in_quotes(request.method + " " + request.path)));
}

HttpResponse Service::post(const Endpoint& endpoint, const HttpRequest& request) {
  // Counted before the stage is read, so that draining cannot miss it.
  ++active_requests_;
  const std::shared_ptr<void> activity(nullptr, [this](void* /*nothing*/) { --active_requests_; });
  check_open();

  const Json json = parse_json(request.read_body());
  const Fields body(json, "");
  const auto check = [&] { check_wanted(request.is_gone); };
  const ModelStore::Lease model = models_->acquire(body.text("model").value_or(""), check);
  if (endpoint.query != nullptr) return json_response(endpoint.query(body, *model));

  const Request asked = endpoint.read(body, *model);
  // Counted here, since a stream never runs if its client leaves before the headers have been sent.
  const auto count_if_left = [this](const Answer* dropped) {
    if (!dropped->has_ended()) metrics_.count_reply(dropped->has_failed() ? "error" : "cancelled");
    delete dropped;
  };
  const std::shared_ptr<Answer> answer(new Answer(model, asked, endpoint.make_writer(asked, body, *model)),
                                       count_if_left);
  if (!asked.streams) return json_response(run(*answer, check));
  return {.media_type = "text/event-stream",
          .stream = [this, activity, answer,
                     is_gone = request.is_gone](const HttpResponse::Write& write) { stream(*answer, is_gone, write); },
          .headers = {{"X-Accel-Buffering", "no"}}};
}

Json Service::run(Answer& answer, const std::function<void()>& between) {
  Json whole = answer.run(between);
  metrics_.count_reply(finish_reason_name(answer.reply().finish_reason));
  if (options_.on_reply) options_.on_reply(answer.reply());
  return whole;
}

void Service::stream(Answer& answer, const IsGone& is_gone, const HttpResponse::Write& write) {
  auto last_write = std::chrono::steady_clock::now();
  try {
    run(answer, [&] {
      check_wanted(is_gone);
      std::string events = answer.writer().take_events();
      const auto now = std::chrono::steady_clock::now();
      // A comment keeps proxies and clients waiting through a queue, a long prompt or a long call.
      if (events.empty() && now - last_write > kLongestSilence) events = ":\n\n";
      if (!events.empty()) last_write = now;
      if (!write(events)) throw Cancelled();
    });
  } catch (const Cancelled&) {
    return;
  } catch (const std::exception&) {
    answer.writer().break_off(current_error());
  }
  write(answer.writer().take_events());
}

void Service::check_open() const {
  const Stage stage = stage_;
  if (stage == Stage::kOpen) return;
  throw HttpError(503, stage == Stage::kLoading ? "the model is loading" : "the server is shutting down");
}

void Service::check_wanted(const IsGone& is_gone) const {
  if (stage_ == Stage::kAborting) check_open();
  if (is_gone()) throw Cancelled();
}

// For the exception that is being handled. A plain Error comes from reading the request.
HttpError Service::current_error() const {
  std::string message;
  try {
    throw;
  } catch (const HttpError& error) {
    if (error.status != 500) return error;
    message = error.what();
  } catch (const Cancelled&) {
    return {kClientGoneStatus, "the client closed its connection"};
  } catch (const Error& error) {
    return {400, error.what()};
  } catch (const std::bad_alloc&) {
    return {503, "the server is out of memory"};
  } catch (const std::exception& error) {
    message = fmt::format("internal error, please report it: {}", error.what());
  }
  options_.on_failure(message);
  return {500, message};
}

}  // namespace tovrin::server
