#include "hub/remote/repository.h"

#include <algorithm>
#include <charconv>
#include <thread>

#include "base/string_utils.h"
#include "hub/names.h"

namespace tovrin {
namespace {

using namespace std::chrono_literals;

// Failures in a row. A hub that never answered is given up in 2 s; a download that was under way waits for 16 s.
constexpr int kFirstAttempts = 4;
constexpr int kLaterAttempts = 7;
constexpr auto kFirstPause = 250ms;
constexpr auto kMaxRetryAfter = 60s;
constexpr auto kTickPeriod = 50ms;
constexpr int kMaxPages = 1000;

// Repeats `work` after a TransientError. `reached` says how far it has come: only a new record counts as progress, so a
// server that always starts over and breaks off cannot keep this going.
void with_retries(const std::function<void()>& work, const std::function<uint64_t()>& reached,
                  const std::function<void()>& tick) {
  uint64_t record = reached();
  int attempts = kFirstAttempts;
  for (int failures = 0;;) {
    try {
      return work();
    } catch (const TransientError& error) {
      if (reached() > record) {
        record = reached();
        attempts = kLaterAttempts;
        failures = 0;
      }
      if (error.retry_after > kMaxRetryAfter) fail("{}. Try again in {} s", error.what(), error.retry_after.count());
      if (++failures == attempts) {
        fail("{}. Check the network and try again{}", error.what(), reached() > 0 ? ": the download will resume" : "");
      }
      auto pause = std::max<std::chrono::milliseconds>(kFirstPause * (1 << (failures - 1)), error.retry_after);
      for (; pause > 0ms; pause -= kTickPeriod) {
        tick();
        std::this_thread::sleep_for(kTickPeriod);
      }
    }
  }
}

}  // namespace

RemoteRepository::RemoteRepository(const HubSettings& settings, std::string name, const Progress& progress)
    : http_(settings), endpoint_(settings.endpoint), name_(std::move(name)), progress_(progress) {
  std::string body;
  get_document(fmt::format("{}/api/models/{}/revision/main", endpoint_, name_), body);
  commit_ = parse_commit(body);
}

std::map<std::string, RemoteFile> RemoteRepository::list_files() {
  std::map<std::string, RemoteFile> files;
  std::string url = fmt::format("{}/api/models/{}/tree/{}?recursive=true&expand=false", endpoint_, name_, commit_);
  uint64_t bytes = 0;
  for (int page = 0; !url.empty(); ++page) {
    if (page == kMaxPages || bytes > kMaxDocumentBytes) {
      fail("its list of files is longer than the limit of {} pages or {}", kMaxPages, format_bytes(kMaxDocumentBytes));
    }
    std::string body;
    url = get_document(url, body).next_page();
    bytes += body.size();
    for (const RemoteFile& file : parse_tree_page(body)) files.emplace(file.path, file);
  }
  return files;
}

HttpResponse RemoteRepository::get_document(const std::string& url, std::string& body) {
  const auto append = [&](std::string_view bytes) {
    body += bytes;
    if (body.size() > kMaxDocumentBytes) fail("the hub's answer exceeds {}", format_bytes(kMaxDocumentBytes));
  };
  const auto tick = [&] { progress_(name_, 0, 0); };
  HttpResponse response;
  const auto get = [&] {
    body.clear();
    response = http_.get(url, 0, {.start = [](const HttpResponse&) {}, .data = append, .tick = tick});
    check_status(response);
  };
  with_retries(get, [] { return uint64_t{0}; }, tick);
  return response;
}

void RemoteRepository::fetch(const RemoteFile& file, WritableFile& out) {
  if (out.size() > file.size_bytes) out.clear();
  const auto tick = [&] { progress_(file.path, out.size(), file.size_bytes); };
  with_retries([&] { fetch_once(file, out, tick); }, [&] { return out.size(); }, tick);
  tick();
}

void RemoteRepository::fetch_once(const RemoteFile& file, WritableFile& out, const std::function<void()>& tick) {
  if (out.size() == file.size_bytes) return;
  const auto start_over = [&] {
    out.clear();
    throw TransientError(fmt::format("the server does not send the part of {} that is asked for", file.path));
  };
  const auto start = [&](const HttpResponse& response) {
    if (response.status == 200) return out.clear();  // It ignored the range.
    if (!response.header("content-range").starts_with(fmt::format("bytes {}-", out.size()))) start_over();
  };
  const auto append = [&](std::string_view bytes) {
    if (bytes.size() > file.size_bytes - out.size()) {
      out.clear();
      fail("the server sent more than the {} bytes that {} should have. Try again later", file.size_bytes, file.path);
    }
    out.append(bytes);
  };
  const std::string url = fmt::format("{}/{}/resolve/{}/{}", endpoint_, name_, commit_, encode_path(file.path));
  const HttpResponse response = http_.get(url, out.size(), {.start = start, .data = append, .tick = tick});
  if (response.status == 416) start_over();
  if (response.status == 404) fail("the hub lists {} but does not have it (HTTP 404). Try again later", file.path);
  check_status(response);
  if (out.size() < file.size_bytes) {
    throw TransientError(fmt::format("{} ended after {} of {} bytes", file.path, out.size(), file.size_bytes));
  }
}

void RemoteRepository::fail_as_gated() const {
  fail("this model is gated. Accept its terms at {}/{}, {}", endpoint_, name_,
       http_.has_token() ? "with the account that your token (HF_TOKEN) belongs to"
                         : "and then set HF_TOKEN or run `hf auth login`");
}

void RemoteRepository::check_status(const HttpResponse& response) const {
  if (response.ok()) return;
  const long status = response.status;
  const std::string code = response.header("x-error-code");
  const std::string message = printable(response.header("x-error-message"));
  const std::string answer =
      fmt::format("{} answered HTTP {}{}{}", origin_of(response.url), status, message.empty() ? "" : ": ", message);
  if (code == "GatedRepo") fail_as_gated();
  if (code == "RevisionNotFound") fail("the repository has no main branch. Download it with `hf download --revision`");
  // Another host refuses when its signed address has expired, and asking again gets a new one.
  if (status == 408 || status == 429 || status >= 500 || !http_.is_hub(response.url)) {
    const std::string retry_after = response.header("retry-after");
    int seconds = 0;
    std::from_chars(retry_after.data(), retry_after.data() + retry_after.size(), seconds);
    throw TransientError(answer, std::chrono::seconds(seconds));
  }
  if (status == 401 && http_.has_token() && code != "RepoNotFound") {
    fail("the hub refused the token ({}). Set a valid HF_TOKEN or run `hf auth login`", answer);
  }
  // The hub does not tell strangers whether a repository is private or missing.
  if (status == 401 || status == 404) {
    fail("not found, either as a file or on the hub. Check the name; a private model needs HF_TOKEN");
  }
  fail("{}. Check the name, and that your token (HF_TOKEN) may read this model", answer);
}

}  // namespace tovrin
