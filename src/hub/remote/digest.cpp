#include "hub/remote/digest.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "hub/names.h"

namespace tovrin {
namespace {

constexpr uint64_t kChunkBytes = 1 << 20;
constexpr uint64_t kQuietBytes = 64 << 20;  // A smaller file is checked too quickly to be worth reporting.

void check(int result) {
  if (result != 1) fail("OpenSSL cannot compute a file's hash. Check that its configuration allows SHA-1 and SHA-256");
}

}  // namespace

std::string hash_like(const RemoteFile& file, const std::filesystem::path& path, const Progress& progress) {
  const File input(path);
  const bool git_blob = file.hash.size() == kSha1Digits;
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  check(context ? EVP_DigestInit_ex(context.get(), git_blob ? EVP_sha1() : EVP_sha256(), nullptr) : 0);
  if (git_blob) {
    const std::string header = fmt::format("blob {}", input.size());
    check(EVP_DigestUpdate(context.get(), header.c_str(), header.size() + 1));  // With its terminating zero.
  }

  const std::string activity = "checking " + file.path;
  std::vector<std::byte> chunk;
  for (uint64_t offset = 0; offset < input.size(); offset += chunk.size()) {
    chunk.resize(std::min(kChunkBytes, input.size() - offset));
    input.read(offset, chunk);
    check(EVP_DigestUpdate(context.get(), chunk.data(), chunk.size()));
    if (input.size() > kQuietBytes) progress(activity, offset + chunk.size(), input.size());
  }

  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  check(EVP_DigestFinal_ex(context.get(), digest.data(), &size));
  std::string hex;
  for (const unsigned char byte : std::span(digest).first(size)) hex += fmt::format("{:02x}", byte);
  return hex;
}

}  // namespace tovrin
