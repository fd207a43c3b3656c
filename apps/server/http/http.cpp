// The only user of cpp-httplib, which is slow to compile. Suits its versions from 0.11.4 on.
#if TOVRIN_SERVER
#include "server/http/http.h"

#include <httplib.h>

#include <array>
#include <cerrno>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

#if defined(__linux__) && !defined(__GLIBC__) && !defined(__BIONIC__)
#include <sys/syscall.h>

// Takes the place of musl's, whose accept4() tries it once the socket is shut. Android kills an app for that call.
extern "C" int accept(int socket, sockaddr* address, socklen_t* size) {
  return static_cast<int>(::syscall(SYS_accept4, socket, address, size, 0));
}
#endif

namespace tovrin::server {
namespace {

constexpr size_t kMaxRoutedPathBytes = 256;  // httplib matches paths with std::regex, which recurses for each byte
constexpr time_t kReadSeconds = 10;
constexpr time_t kWriteSeconds = 30;
constexpr size_t kMaxHeldBytes = 4 * kMaxBodyBytes;

#ifdef _WIN32
constexpr socket_t kSocketLimit = 1 << 14;  // they are handles, which count up in fours
constexpr int kReusesAddress = 0;           // a restart needs no option there, and this one would share the port
constexpr int kStopReading = SD_RECEIVE;
constexpr int kPeekAtOnce = MSG_PEEK;
#else
constexpr socket_t kSocketLimit = FD_SETSIZE;
constexpr int kReusesAddress = 1;
constexpr int kStopReading = SHUT_RD;
constexpr int kPeekAtOnce = MSG_PEEK | MSG_DONTWAIT;
#endif

// httplib's own pool has a fixed size, and replies that wait in the queue would hold all of it. This one grows.
class ConnectionThreads final : public httplib::TaskQueue {
 public:
  using Accepted = decltype(std::declval<httplib::TaskQueue&>().enqueue({}));  // void in older versions

  Accepted enqueue(std::function<void()> connection) override {
    std::unique_lock lock(mutex_);
    freed_.wait(lock, [&] { return open_ < kMaxConnections; });
    connections_.push_back(std::move(connection));
    try {
      if (++open_ > threads_.size()) threads_.emplace_back([this] { work(); });
    } catch (const std::system_error&) {
      if (threads_.empty()) throw;  // Otherwise it waits for one of those.
    }
    arrived_.notify_one();
    return static_cast<Accepted>(true);
  }

  void shutdown() override {
    {
      const std::lock_guard lock(mutex_);
      is_closing_ = true;
    }
    arrived_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

 private:
  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      arrived_.wait(lock, [&] { return is_closing_ || !connections_.empty(); });
      if (connections_.empty()) return;
      const std::function<void()> connection = std::move(connections_.front());
      connections_.pop_front();
      lock.unlock();
      connection();
      lock.lock();
      --open_;
      freed_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable arrived_, freed_;
  std::deque<std::function<void()>> connections_;
  std::vector<std::thread> threads_;
  size_t open_ = 0;
  bool is_closing_ = false;
};

// An address and a port, which is -1 if there is no such end.
template <typename GetName>
std::pair<std::string, int> end_of(socket_t socket, GetName get_name) {
  sockaddr_storage name = {};
  socklen_t size = sizeof(name);
  std::array<char, NI_MAXHOST> host = {};
  std::array<char, NI_MAXSERV> service = {};
  const bool is_found = get_name(socket, reinterpret_cast<sockaddr*>(&name), &size) == 0 &&
                        (name.ss_family == AF_INET || name.ss_family == AF_INET6) &&
                        ::getnameinfo(reinterpret_cast<sockaddr*>(&name), size, host.data(), host.size(),
                                      service.data(), service.size(), NI_NUMERICHOST | NI_NUMERICSERV) == 0;
  return {host.data(), is_found ? std::stoi(service.data()) : -1};
}

template <typename Request>
IsGone watch_connection(const Request& request) {
  if constexpr (requires { request.is_connection_closed; }) {
    return request.is_connection_closed;
  } else {
    // Older versions keep the socket from their handlers, so look for the one with this connection's two ends. They
    // wait with select(), and use none past its limit. One that has been reset has no far end.
    return [&request, socket = 0]() mutable {
      while (socket < FD_SETSIZE &&
             (end_of(socket, ::getpeername) != std::pair(request.remote_addr, request.remote_port) ||
              end_of(socket, ::getsockname) != std::pair(request.local_addr, request.local_port))) {
        ++socket;
      }
      char byte = 0;
      return socket == FD_SETSIZE || ::recv(socket, &byte, 1, kPeekAtOnce) == 0;
    };
  }
}

// One request's body. It counts against the server's limit for as long as it lives, since what is made of it does too.
class Body {
 public:
  explicit Body(std::atomic<size_t>& all_bytes) : all_bytes_(all_bytes) {}
  Body(const Body&) = delete;
  Body& operator=(const Body&) = delete;
  ~Body() { all_bytes_ -= held_bytes_; }

  // Keeps no more than `limit` bytes, but reads on: closing a socket with unread bytes can lose the response.
  std::string read_up_to(size_t limit, const httplib::ContentReader& reader, const httplib::Response& response) {
    std::string body;
    size_t bytes = 0;
    bool has_room = true;
    const bool is_whole = reader([&](const char* data, size_t size) {
      bytes += size;
      if (bytes <= limit && has_room) {
        held_bytes_ += size;
        has_room = (all_bytes_ += size) <= kMaxHeldBytes;
        body.append(data, size);
      }
      return bytes <= 4 * kMaxBodyBytes;
    });
    if (limit == 0) return body;
    if (bytes > limit || response.status == 413) {
      throw HttpError(413, fmt::format("a request's body may have at most {} MiB", limit >> 20));
    }
    if (!has_room) throw HttpError(503, "too many large requests are in progress. Try again later");
    if (!is_whole) throw HttpError(400, "the request's body did not arrive whole");
    return body;
  }

 private:
  std::atomic<size_t>& all_bytes_;
  size_t held_bytes_ = 0;
};

void send(HttpResponse from, httplib::Response& to) {
  to.status = from.status;
  for (const auto& [name, value] : from.headers) to.set_header(name, value);
  if (from.stream) {
    to.set_chunked_content_provider(
        from.media_type, [stream = std::move(from.stream)](size_t /*offset*/, httplib::DataSink& sink) {
          try {
            // An empty chunk would end the stream.
            stream([&](std::string_view bytes) { return bytes.empty() || sink.write(bytes.data(), bytes.size()); });
          } catch (const std::exception&) {
            return false;  // The client sees the stream break off.
          }
          sink.done();
          return true;
        });
  } else if (!from.media_type.empty()) {
    to.set_content(from.body, from.media_type);
  }
}

}  // namespace

class HttpServer::Listener : public httplib::Server {
 public:
  explicit Listener(HttpServer::Handler handler) : handler_(std::move(handler)) {
    new_task_queue = [] { return new ConnectionThreads; };
    // On a connection that was kept, older versions take a refused request's body for the next request.
    set_keep_alive_max_count(1);
    set_read_timeout(kReadSeconds);
    set_write_timeout(kWriteSeconds);
    set_tcp_nodelay(true);
    // The default is SO_REUSEPORT, with which two servers would share a port without a word.
    set_socket_options([](socket_t socket) {
      ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, reinterpret_cast<const char*>(&kReusesAddress), sizeof(int));
    });
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      // Otherwise httplib would cut and compress responses by itself. The object is its own local variable.
      auto& changed = const_cast<httplib::Request&>(request);
      changed.ranges.clear();
      changed.headers.erase("Accept-Encoding");
      const bool has_body = request.has_header("Content-Length") || request.has_header("Transfer-Encoding");
      if (request.method == "POST" && has_body && request.path.size() <= kMaxRoutedPathBytes) {
        return HandlerResponse::Unhandled;
      }
      handle(request, response, nullptr);
      return HandlerResponse::Handled;
    });
    Post(".*", [this](const httplib::Request& request, httplib::Response& response,
                      const httplib::ContentReader& reader) { handle(request, response, &reader); });
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  ~Listener() override {
    stop();
    // httplib would wait for as long as a client drips its request, and keeps its sockets to itself. Older versions
    // write nothing to one that is shut, so the last responses get a second first.
    for (int waits = 0; waits < 100 && thread_.joinable() && !has_ended_; ++waits) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    for (socket_t socket = 0; socket < kSocketLimit && !has_ended_; ++socket) {
      if (end_of(socket, ::getsockname).second == port_ && end_of(socket, ::getpeername).second > 0)
        ::shutdown(socket, kStopReading);
    }
    if (thread_.joinable()) thread_.join();
  }

  int start(const std::string& host, int port) {
    errno = 0;
    const int bound = port == 0 ? bind_to_any_port(host) : (bind_to_port(host, port) ? port : -1);
    if (bound < 0) {
      fail("cannot listen on {}, port {}: {}", host, port,
           errno == EADDRINUSE ? "it is in use. Choose another with --port" : "check --host, and that --port is free");
    }
    ::listen(svr_sock_, SOMAXCONN);  // httplib leaves room for 5, and a burst of clients would wait a second to retry
    thread_ = std::thread([this] {
      listen_after_bind();
      has_ended_ = true;
    });
    while (!is_running() && !has_ended_) std::this_thread::yield();  // Until then stop() would do nothing.
    return port_ = bound;
  }

 private:
  void handle(const httplib::Request& request, httplib::Response& response, const httplib::ContentReader* reader) {
    if (request.is_multipart_form_data()) reader = nullptr;
    Body body(body_bytes_);
    const auto read_body = [&] {
      if (reader == nullptr) throw HttpError(400, "expected a body of JSON");
      return body.read_up_to(kMaxBodyBytes, *std::exchange(reader, nullptr), response);
    };
    const auto header = [&](const char* name) { return request.get_header_value(name); };
    HttpResponse result = handler_({request.method, request.path, header, read_body, watch_connection(request)});
    if (reader != nullptr) body.read_up_to(0, *reader, response);
    send(std::move(result), response);
  }

  HttpServer::Handler handler_;
  std::atomic<size_t> body_bytes_ = 0;
  int port_ = 0;
  std::atomic<bool> has_ended_ = false;
  std::thread thread_;
};

HttpServer::HttpServer(const std::string& host, int port, Handler handler)
    : listener_(std::make_unique<Listener>(std::move(handler))), port_(listener_->start(host, port)) {}

HttpServer::~HttpServer() = default;

}  // namespace tovrin::server
#endif
