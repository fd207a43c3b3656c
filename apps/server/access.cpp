#include "server/access.h"

#include <algorithm>

#include "base/string_utils.h"
#include "serving/fields.h"

namespace tovrin::server {
namespace {

bool is_listed(const std::vector<std::string>& list, std::string_view name) {
  return std::ranges::any_of(list, [&](const auto& item) { return item == "*" || equal_ignoring_case(item, name); });
}

// A site can point a name of its own at this machine, and its pages then share our origin. It cannot with these.
bool is_nobodys_name(std::string_view name) {
  return name.starts_with('[') || name.find_first_not_of("0123456789.") == std::string_view::npos ||
         name == "localhost" || name.ends_with(".localhost") ||
         name.ends_with(".internal");  // as in host.docker.internal
}

// Takes the same time wherever they differ.
bool is_same_key(std::string_view given, std::string_view key) {
  size_t difference = given.size() ^ key.size();
  for (size_t i = 0; i < given.size(); ++i) difference |= static_cast<unsigned char>(given[i] ^ key[i % key.size()]);
  return difference == 0;
}

}  // namespace

void Access::check_site(const HttpRequest& request) const {
  const std::string host = to_lower(request.header("Host"));
  const std::string name = host.substr(0, host.find(':'));
  if (!is_nobodys_name(name) && !is_listed(hosts, name)) {
    throw HttpError(403, fmt::format("this server does not answer to {}. --allow-host adds a name", in_quotes(name)));
  }
  const std::string origin = to_lower(request.header("Origin"));
  if (origin.empty() || origin == "http://" + host || origin == "https://" + host) return;
  if (!is_listed(origins, origin)) {
    throw HttpError(403,
                    fmt::format("pages of {} may not call this server. --cors-origin lets them", in_quotes(origin)));
  }
}

void Access::check_key(const HttpRequest& request) const {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string authorization = request.header("Authorization");
  const bool has_scheme = equal_ignoring_case(authorization.substr(0, kScheme.size()), kScheme);
  const std::string bearer = has_scheme ? authorization.substr(kScheme.size()) : "";
  const std::string anthropic = request.header("x-api-key");
  const auto is_given = [&](const std::string& key) { return is_same_key(bearer, key) || is_same_key(anthropic, key); };
  if (!keys.empty() && !std::ranges::any_of(keys, is_given)) {
    throw HttpError(401, "the API key is missing or wrong", "invalid_api_key");
  }
}

void Access::add_cors_headers(const HttpRequest& request, HttpResponse& response) const {
  if (origins.empty()) return;
  response.headers.emplace_back("Vary", "Origin");
  const std::string origin = request.header("Origin");
  if (origin.empty() || !is_listed(origins, origin)) return;
  response.headers.emplace_back("Access-Control-Allow-Origin", origin);
  if (request.method != "OPTIONS") return;
  response.headers.emplace_back("Access-Control-Allow-Methods", "GET, POST");
  response.headers.emplace_back("Access-Control-Allow-Headers", request.header("Access-Control-Request-Headers"));
  response.headers.emplace_back("Access-Control-Max-Age", "600");
}

}  // namespace tovrin::server
