// HTTP/1.1 with one request on each connection, and a thread for each connection.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"

namespace tovrin::server {

inline constexpr size_t kMaxBodyBytes = size_t{32} << 20;
inline constexpr size_t kMaxConnections = 768;  // within the usual 1024 descriptors. Further ones wait to be accepted

// A refusal with a status of its own. `code` is OpenAI's name for it, if there is one.
class HttpError : public Error {
 public:
  HttpError(int http_status, const std::string& message, const char* error_code = nullptr)
      : Error(message), status(http_status), code(error_code) {}

  int status;
  const char* code;
};

// Whether the client has closed its connection.
using IsGone = std::function<bool()>;

struct HttpRequest {
  std::string method;
  std::string path;                                     // decoded, and without the query
  std::function<std::string(const char* name)> header;  // empty if it is missing
  std::function<std::string()> read_body;               // once. Throws HttpError
  IsGone is_gone;                                       // may be used until the response has been sent
};

struct HttpResponse {
  using Write = std::function<bool(std::string_view bytes)>;  // false once the client has gone

  int status = 200;
  std::string media_type;
  std::string body;
  std::function<void(const Write&)> stream;  // instead of `body`
  std::vector<std::pair<std::string, std::string>> headers;
};

class HttpServer {
 public:
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  // Listens from now on. Port 0 picks a free one.
  HttpServer(const std::string& host, int port, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();  // waits for the handlers

  int port() const { return port_; }

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
  int port_ = 0;
};

}  // namespace tovrin::server
