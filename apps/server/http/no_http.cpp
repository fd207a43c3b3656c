#if !TOVRIN_SERVER
#include "server/http/http.h"

namespace tovrin::server {

class HttpServer::Listener {};

HttpServer::HttpServer(const std::string& /*host*/, int /*port*/, Handler /*handler*/) {
  fail("this build cannot serve: it was made with TOVRIN_SERVER=OFF. That option needs cpp-httplib");
}

HttpServer::~HttpServer() = default;

}  // namespace tovrin::server
#endif
