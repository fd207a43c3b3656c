#include "base/file.h"

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "base/os.h"
#include "base/string_utils.h"

namespace tovrin {

void File::fail_as_truncated(uint64_t offset) const {
  fail("{} ends before byte {}: it is truncated. Download it again", path_.string(), offset + 1);
}

std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::vector<std::filesystem::path> paths = list_folder(folder, error);
  if (error) fail("cannot read {}: {}", folder.string(), error.message());
  return paths;
}

std::string read_file(const std::filesystem::path& path, uint64_t limit_bytes) {
  const auto fail_to_read = [&] {
    const std::string reason = std::generic_category().message(errno);
    fail("cannot read {}: {}", path.string(), reason);
  };
  const std::unique_ptr<FILE, int (*)(FILE*)> stream(os::open_stream(path, "rb"), std::fclose);
  if (!stream) fail_to_read();
  std::string bytes;
  std::array<char, 16384> chunk{};
  while (std::feof(stream.get()) == 0) {
    bytes.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), stream.get()));
    if (std::ferror(stream.get()) != 0) fail_to_read();
    if (bytes.size() > limit_bytes) fail("{} is larger than the limit of {}", path.string(), format_bytes(limit_bytes));
  }
  return bytes;
}

}  // namespace tovrin
