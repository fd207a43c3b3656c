#include "hub/remote/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <exception>
#include <utility>

#include "base/file.h"
#include "base/string_utils.h"
#include "hub/names.h"

namespace tovrin {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr int kMaxRedirects = 20;
constexpr size_t kMaxUnusedBytes = 1 << 20;  // Headers, and the body of an error or a redirect.
constexpr uint64_t kMaxTokenBytes = 16384;
// Debian and Arch, Fedora, openSUSE, and macOS and Alpine.
[[maybe_unused]] constexpr std::array kSystemCertificates{"/etc/ssl/certs/ca-certificates.crt",
                                                          "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                                          "/etc/ssl/cert.pem"};

std::string_view strip(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

class Url {
 public:
  explicit Url(const std::string& text) { go_to(text); }

  // `reference` may be relative.
  void go_to(const std::string& reference) {
    const bool parsed = curl_url_set(handle_.get(), CURLUPART_URL, reference.c_str(), 0) == CURLUE_OK;
    if (!parsed || (part(CURLUPART_SCHEME) != "http" && part(CURLUPART_SCHEME) != "https")) {
      fail("expected an http:// or https:// address, but got \"{}\"", printable(reference));
    }
  }

  std::string part(CURLUPart which, unsigned flags = 0) const {
    char* text = nullptr;
    curl_url_get(handle_.get(), which, &text, flags);
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return text != nullptr ? text : "";
  }

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> handle_{curl_url(), curl_url_cleanup};
};

std::string follow(const std::string& from, const std::string& reference) {
  Url url(from);
  const std::string scheme = url.part(CURLUPART_SCHEME);
  url.go_to(reference);
  if (scheme == "https" && url.part(CURLUPART_SCHEME) != "https") {
    fail("{} points to an address without encryption, which is refused", origin_of(from));
  }
  return url.part(CURLUPART_URL);
}

std::string load_token(const HubSettings& settings) {
  std::error_code missing;
  const bool stored = strip(settings.token).empty() && fs::exists(settings.token_file, missing);
  const std::string text = stored ? read_file(settings.token_file, kMaxTokenBytes) : settings.token;
  const std::string_view token = strip(std::string_view(text).substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  if (std::ranges::any_of(token, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    fail("{} should hold one token and nothing else", stored ? settings.token_file.string() : "HF_TOKEN");
  }
  return std::string(token);
}

// A libcurl from a package manager knows only that manager's certificates, and none reads the usual variables.
void trust_certificates(CURL* curl, const HubSettings& settings) {
  // On Windows, the default fails where a firewall or a company's proxy offers no list of revoked certificates.
  curl_easy_setopt(curl, CURLOPT_SSL_OPTIONS, static_cast<long>(CURLSSLOPT_REVOKE_BEST_EFFORT));
  if (!settings.certificate_folder.empty())
    curl_easy_setopt(curl, CURLOPT_CAPATH, settings.certificate_folder.string().c_str());
  if (!settings.certificate_file.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, settings.certificate_file.string().c_str());
    return;
  }
#ifndef _WIN32  // which has its own store, and where any user could make these files
  for (const char* bundle : kSystemCertificates) {
    if (std::error_code missing; !fs::exists(bundle, missing)) continue;
    curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
    return;
  }
#endif
}

// One request, as libcurl's callbacks see it. Exceptions may not pass through libcurl, so they wait in `error`.
struct Transfer {
  CURL* curl;
  const HttpReceiver& receiver;
  std::chrono::seconds stall_timeout;
  HttpResponse response;
  Clock::time_point last_heard = Clock::now();
  size_t unused_bytes = 0;
  bool started = false;
  std::exception_ptr error;

  template <typename Work>
  bool attempt(Work work) noexcept {
    try {
      if (!error) work();
    } catch (...) {
      error = std::current_exception();
    }
    return !error;
  }

  void count_unused(size_t bytes) {
    unused_bytes += bytes;
    if (unused_bytes > kMaxUnusedBytes) fail("{} sent an endless response", origin_of(response.url));
  }

  void receive_header(std::string_view line) {
    count_unused(line.size());
    if (line.starts_with("HTTP/")) response.headers.clear();
    const size_t colon = line.find(':');
    if (colon == line.npos) return;
    std::string& value = response.headers[to_lower(line.substr(0, colon))];
    value.append(value.empty() ? "" : ", ").append(strip(line.substr(colon + 1)));
  }

  void receive_body(std::string_view bytes) {
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    if (!response.ok()) return count_unused(bytes.size());
    if (!std::exchange(started, true)) receiver.start(response);
    receiver.data(bytes);
  }

  template <void (Transfer::*Receive)(std::string_view)>
  static size_t on_bytes(char* bytes, size_t, size_t size, void* context) {
    auto& self = *static_cast<Transfer*>(context);
    const bool received = self.attempt([&] { (self.*Receive)({bytes, size}); });
    self.last_heard = Clock::now();
    return received ? size : 0;
  }

  static int on_tick(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    auto& self = *static_cast<Transfer*>(context);
    const auto tick = [&] {
      self.receiver.tick();
      if (Clock::now() - self.last_heard < self.stall_timeout) return;
      throw TransientError(fmt::format("{} was silent for {} s (HF_HUB_DOWNLOAD_TIMEOUT)", origin_of(self.response.url),
                                       self.stall_timeout.count()));
    };
    return self.attempt(tick) ? 0 : 1;
  }
};

}  // namespace

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::string HttpResponse::next_page() const {
  const std::string links = header("link");
  for (size_t open = links.find('<'); open != links.npos;) {
    const size_t close = links.find('>', open);
    if (close == links.npos) break;
    const size_t next_open = links.find('<', close);
    std::string parameters = to_lower(std::string_view(links).substr(close, next_open - close));
    std::erase_if(parameters, [](char c) { return c == '"' || c == ' '; });
    if (parameters.find(";rel=next") != links.npos) return follow(url, links.substr(open + 1, close - open - 1));
    open = next_open;
  }
  return "";
}

HttpClient::HttpClient(const HubSettings& settings)
    : origin_(with_subject("HF_ENDPOINT", [&] { return origin_of(settings.endpoint); })),
      token_(load_token(settings)),
      stall_timeout_(settings.stall_timeout),
      curl_(curl_easy_init(), curl_easy_cleanup) {
  CURL* curl = curl_.get();
  if (curl == nullptr) fail("libcurl cannot start");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "tovrin");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L * 1024);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, &Transfer::on_bytes<&Transfer::receive_header>);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Transfer::on_bytes<&Transfer::receive_body>);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, &Transfer::on_tick);
  trust_certificates(curl, settings);
}

bool HttpClient::is_hub(const std::string& url) const { return origin_of(url) == origin_; }

HttpResponse HttpClient::get(std::string url, uint64_t offset, const HttpReceiver& receiver) {
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    HttpResponse response = request(url, offset, receiver);
    if (response.status / 100 != 3 || response.header("location").empty()) return response;
    url = follow(url, response.header("location"));
  }
  fail("{} redirected more than {} times", origin_, kMaxRedirects);
}

HttpResponse HttpClient::request(const std::string& url, uint64_t offset, const HttpReceiver& receiver) {
  const std::string authorization = "Authorization: Bearer " + token_;
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      has_token() && is_hub(url) ? curl_slist_append(nullptr, authorization.c_str()) : nullptr, curl_slist_free_all);
  const std::string range = fmt::format("{}-", offset);
  CURL* curl = curl_.get();
  Transfer transfer{.curl = curl, .receiver = receiver, .stall_timeout = stall_timeout_, .response = {.url = url}};
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_RANGE, offset > 0 ? range.c_str() : nullptr);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  const CURLcode result = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 1L);  // Closing a connection may tick, when `transfer` is gone.

  if (transfer.error) std::rethrow_exception(transfer.error);
  if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE) {
    fail("cannot verify the certificate of {}: {}. SSL_CERT_FILE names a file of certificates to trust", origin_of(url),
         curl_easy_strerror(result));
  }
  if (result != CURLE_OK) {
    throw TransientError(fmt::format("the connection to {} failed: {}", origin_of(url), curl_easy_strerror(result)));
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &transfer.response.status);
  return std::move(transfer.response);
}

std::string origin_of(const std::string& url) {
  const Url parsed(url);
  return to_lower(fmt::format("{}://{}:{}", parsed.part(CURLUPART_SCHEME), parsed.part(CURLUPART_HOST),
                              parsed.part(CURLUPART_PORT, CURLU_DEFAULT_PORT)));
}

std::string encode_path(std::string_view path) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/";
  std::string encoded;
  for (const char c : path) {
    encoded += kPlain.find(c) != kPlain.npos ? std::string(1, c) : fmt::format("%{:02X}", static_cast<uint8_t>(c));
  }
  return encoded;
}

}  // namespace tovrin
