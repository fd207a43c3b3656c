// One repository in huggingface_hub's cache:
//
//   models--ORG--REPO/blobs/HASH               a file's bytes, or a link into the store below
//   models--ORG--REPO/blobs/HASH.incomplete    a download in progress
//   models--ORG--REPO/snapshots/COMMIT/PATH    a relative link to a blob; on Windows, a hard link
//   models--ORG--REPO/refs/BRANCH              a commit, with no newline
//   .locks/models--ORG--REPO/HASH.lock         locked by whoever writes that blob
//   blobs/XX/XET_HASH                          a store that huggingface_hub shares among repositories
//
// Functions here throw std::filesystem::filesystem_error as well as Error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "hub/documents.h"
#include "hub/model_files.h"

namespace tovrin {

struct Snapshot {
  std::filesystem::path folder;
  FileNames files;            // Only those whose bytes are there.
  bool other_branch = false;  // It belongs to a branch or tag, and not to main.
};

class CachedRepository {
 public:
  // The hub ignores letter case, so a folder that differs only in case is the same repository.
  CachedRepository(const std::filesystem::path& cache, std::string_view repository);

  // The names of the model repositories in `cache`.
  static std::vector<std::string> names_in(const std::filesystem::path& cache);

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path blob_path(const std::string& hash) const { return folder_ / "blobs" / hash; }
  std::filesystem::path partial_path(const std::string& hash) const { return blob_path(hash + ".incomplete"); }
  std::filesystem::path lock_path(const std::string& hash) const { return locks_folder() / (hash + ".lock"); }

  // Main's first, and then from the newest to the oldest.
  std::vector<Snapshot> snapshots() const;
  // The bytes in unfinished downloads.
  uint64_t partial_bytes() const;

  void create_folders() const;
  // Where it cannot make links, huggingface_hub keeps the bytes in the snapshot and no blob. These are the files of
  // that kind that have the name and size of `file`, and adopt() makes a blob of one.
  std::vector<std::filesystem::path> copies_of(const RemoteFile& file) const;
  void adopt(const std::filesystem::path& copy, const std::string& hash) const;
  // Links `files`, whose blobs are there, into the snapshot of `commit` in the order given, and makes that main.
  // Returns the snapshot's folder.
  std::filesystem::path publish(const std::string& commit, std::span<const RemoteFile> files) const;

  // Removes files of snapshots, and those of their blobs that nothing else uses. All return the bytes freed.
  uint64_t remove_files(std::span<const std::filesystem::path> files) const;
  uint64_t remove_all() const;
  // Removes the unfinished downloads that nobody is working on.
  uint64_t remove_partials() const;

 private:
  std::filesystem::path locks_folder() const { return cache_ / ".locks" / folder_.filename(); }
  uint64_t remove_blob(const std::filesystem::path& blob) const;

  std::filesystem::path cache_;
  std::filesystem::path folder_;
};

// 0 for what is missing or is not a file. Follows links.
uint64_t size_or_zero(const std::filesystem::path& path);

}  // namespace tovrin
