// Who may call the server.
#pragma once

#include <string>
#include <vector>

#include "server/http/http.h"

namespace tovrin::server {

// In the lists of hosts and origins, "*" stands for any.
struct Access {
  std::vector<std::string> keys;     // none lets everyone in
  std::vector<std::string> hosts;    // besides addresses and localhost
  std::vector<std::string> origins;  // of other sites whose pages may call

  // Refuses what another site's page may have sent, with HttpError.
  void check_site(const HttpRequest& request) const;

  void check_key(const HttpRequest& request) const;

  // Lets a page of an allowed origin read the response.
  void add_cors_headers(const HttpRequest& request, HttpResponse& response) const;
};

}  // namespace tovrin::server
