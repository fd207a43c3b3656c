#include "hub/remote/digest.h"

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "hub/names.h"

#if TOVRIN_BUNDLED
#include <mbedtls/md.h>
#else
#include <openssl/evp.h>
#endif

namespace tovrin {
namespace {

constexpr uint64_t kChunkBytes = 1 << 20;
constexpr uint64_t kQuietBytes = 64 << 20;  // A smaller file is checked too quickly to be worth reporting.

void check(bool has_succeeded) {
  if (!has_succeeded) fail("a file's hash cannot be computed. Check that the system allows SHA-1 and SHA-256");
}

using HashBytes = std::array<unsigned char, 64>;

// From the library that libcurl has for TLS.
#if TOVRIN_BUNDLED
class Hasher {
 public:
  explicit Hasher(bool is_sha1) {
    check(mbedtls_md_setup(&context_, mbedtls_md_info_from_type(is_sha1 ? MBEDTLS_MD_SHA1 : MBEDTLS_MD_SHA256), 0) ==
              0 &&
          mbedtls_md_starts(&context_) == 0);
  }
  void add(const void* bytes, size_t count) {
    check(mbedtls_md_update(&context_, static_cast<const unsigned char*>(bytes), count) == 0);
  }
  void finish(HashBytes& hash) { check(mbedtls_md_finish(&context_, hash.data()) == 0); }

 private:
  mbedtls_md_context_t context_{};
  std::unique_ptr<mbedtls_md_context_t, void (*)(mbedtls_md_context_t*)> owner_{&context_, mbedtls_md_free};
};
#else
class Hasher {
 public:
  explicit Hasher(bool is_sha1) {
    check(context_ && EVP_DigestInit_ex(context_.get(), is_sha1 ? EVP_sha1() : EVP_sha256(), nullptr) == 1);
  }
  void add(const void* bytes, size_t count) { check(EVP_DigestUpdate(context_.get(), bytes, count) == 1); }
  void finish(HashBytes& hash) { check(EVP_DigestFinal_ex(context_.get(), hash.data(), nullptr) == 1); }

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};
#endif

}  // namespace

std::string hash_like(const RemoteFile& file, const std::filesystem::path& path, const Progress& progress) {
  const File input(path);
  const bool git_blob = file.hash.size() == kSha1Digits;
  Hasher hasher(git_blob);
  if (git_blob) {
    const std::string header = fmt::format("blob {}", input.size());
    hasher.add(header.c_str(), header.size() + 1);  // With its terminating zero.
  }

  const std::string activity = "checking " + file.path;
  std::vector<std::byte> chunk;
  for (uint64_t offset = 0; offset < input.size(); offset += chunk.size()) {
    chunk.resize(std::min(kChunkBytes, input.size() - offset));
    input.read(offset, chunk);
    hasher.add(chunk.data(), chunk.size());
    if (input.size() > kQuietBytes) progress(activity, offset + chunk.size(), input.size());
  }

  HashBytes hash{};
  hasher.finish(hash);
  std::string hex;
  for (const unsigned char byte : std::span(hash).first(git_blob ? 20 : 32)) hex += fmt::format("{:02x}", byte);
  return hex;
}

}  // namespace tovrin
