#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "hub/hub.h"

namespace tovrin {

// A failure that may pass if the request is made again.
class TransientError : public Error {
 public:
  explicit TransientError(const std::string& message, std::chrono::seconds wait = {})
      : Error(message), retry_after(wait) {}

  std::chrono::seconds retry_after;
};

struct HttpResponse {
  std::string url;  // After redirects. It may be signed, so messages show only its origin.
  long status = 0;
  std::map<std::string, std::string> headers;  // Names are in lower case.

  bool ok() const { return status == 200 || status == 206; }
  std::string header(const std::string& name) const;
  // The URL in `Link: <URL>; rel="next"`, or an empty string.
  std::string next_page() const;
};

// Any of these may throw, which ends the request.
struct HttpReceiver {
  std::function<void(const HttpResponse&)> start;  // Before the first data.
  std::function<void(std::string_view)> data;      // The body, if the response is ok().
  std::function<void()> tick;                      // About once a second or more often, whether or not data arrive.
};

// Follows redirects itself, so that the token goes only to the endpoint's own scheme, host and port.
class HttpClient {
 public:
  explicit HttpClient(const HubSettings& settings);

  // Asks for the bytes from `offset` on. Throws if no whole response came, but not for its status.
  HttpResponse get(std::string url, uint64_t offset, const HttpReceiver& receiver);

  bool has_token() const { return !token_.empty(); }
  bool is_hub(const std::string& url) const;

 private:
  HttpResponse request(const std::string& url, uint64_t offset, const HttpReceiver& receiver);

  std::string origin_;
  std::string token_;
  std::chrono::seconds stall_timeout_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

// "https://host:443". Throws unless `url` is HTTP or HTTPS.
std::string origin_of(const std::string& url);

// Percent-encodes everything but unreserved characters and slashes.
std::string encode_path(std::string_view path);

}  // namespace tovrin
