#pragma once

#include <map>
#include <string>

#include "base/progress.h"
#include "base/writable_file.h"
#include "hub/documents.h"
#include "hub/remote/http.h"

namespace tovrin {

// A repository on the hub, pinned to the commit that main had when this was made. Requests are retried.
class RemoteRepository {
 public:
  // `progress` must be callable, and must outlive this.
  RemoteRepository(const HubSettings& settings, std::string name, const Progress& progress);

  const std::string& commit() const { return commit_; }
  std::map<std::string, RemoteFile> list_files();

  // Adds to `out` what it lacks of `file`. Checks the size, but not the hash.
  void fetch(const RemoteFile& file, WritableFile& out);

  [[noreturn]] void fail_as_gated() const;

 private:
  HttpResponse get_document(const std::string& url, std::string& body);
  void fetch_once(const RemoteFile& file, WritableFile& out, const std::function<void()>& tick);
  void check_status(const HttpResponse& response) const;

  HttpClient http_;
  std::string endpoint_;
  std::string name_;
  const Progress& progress_;
  std::string commit_;
};

}  // namespace tovrin
