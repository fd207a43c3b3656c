#include "base/os.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
#if __has_include(<malloc.h>)
#include <malloc.h>
#endif

#include <cerrno>
#include <cstdlib>

#include "base/memory.h"

namespace tovrin::os {
namespace {

// The only way for an ordinary user to give a nameless file a name.
bool link_descriptor(int descriptor, const std::filesystem::path& name) {
  const std::string open_file = fmt::format("/proc/self/fd/{}", descriptor);
  return ::linkat(AT_FDCWD, open_file.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::filesystem::path home_folder() { return variable("HOME"); }

std::filesystem::path program_path() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

std::string description() {
  utsname system{};
  ::uname(&system);
  return fmt::format("{} {} {}", system.sysname, system.release, system.machine);
}

std::string cpu_name() { return "CPU"; }

size_t first_cpu_of_core(size_t cpu) { return cpu; }

uint64_t memory_bytes() { return static_cast<uint64_t>(::sysconf(_SC_PHYS_PAGES)) * system_page_bytes(); }

void share_one_heap() {
#ifdef M_ARENA_MAX
  ::mallopt(M_ARENA_MAX, 1);
#endif
}

bool may_write(const std::filesystem::path& path) { return ::access(path.c_str(), W_OK) == 0; }

std::FILE* open_stream(const std::filesystem::path& path, const char* mode) { return std::fopen(path.c_str(), mode); }

void set_permissions(std::FILE* stream, std::filesystem::perms permissions) {
  ::fchmod(::fileno(stream), static_cast<mode_t>(permissions));
}

void start_sync([[maybe_unused]] std::FILE* stream) {
#ifdef __linux__
  ::sync_file_range(::fileno(stream), 0, 0, SYNC_FILE_RANGE_WRITE);
#endif
}

bool sync(std::FILE* stream) { return ::fsync(::fileno(stream)) == 0 || errno == EINVAL; }

std::FILE* open_nameless([[maybe_unused]] const std::filesystem::path& name) {
#ifdef O_TMPFILE
  const std::filesystem::path folder = name.has_parent_path() ? name.parent_path() : ".";
  const auto create = [&] { return ::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666); };

  // Android makes nameless files, but forbids the link. A file can get its name only once, so another tries it first.
  const int trial = create();
  if (trial < 0) return nullptr;
  const bool can_be_named = link_descriptor(trial, name) && ::unlink(name.c_str()) == 0;
  ::close(trial);
  const int descriptor = can_be_named ? create() : -1;
  if (descriptor < 0) return nullptr;
  if (std::FILE* stream = ::fdopen(descriptor, "wb")) return stream;
  ::close(descriptor);
#endif
  return nullptr;
}

bool give_name(std::FILE* stream, const std::filesystem::path& name) { return link_descriptor(::fileno(stream), name); }

}  // namespace tovrin::os
