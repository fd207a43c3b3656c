#include "base/environment.h"

#include "base/os.h"

namespace tovrin {
namespace {

// One that exists but cannot be written may still hold models.
bool is_or_can_be_folder(const std::filesystem::path& folder) {
  std::error_code ignored;
  if (exists(folder, ignored)) return is_directory(folder, ignored);
  return is_directory(folder.parent_path(), ignored) && os::may_write(folder.parent_path());
}

}  // namespace

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = os::variable(name); !value.empty()) return value;
  }
  return "";
}

std::string with_home_folder(const std::string& path) {
  return path == "~" || path.starts_with("~/") ? os::home_folder().string() + path.substr(1) : path;
}

std::filesystem::path path_variable(std::initializer_list<const char*> names, const std::filesystem::path& fallback) {
  const std::string value = first_variable(names);
  return value.empty() ? fallback : std::filesystem::path(with_home_folder(value));
}

std::filesystem::path inside(const std::filesystem::path& folder, std::string_view name) {
  return folder.empty() ? folder : folder / name;
}

std::filesystem::path user_cache_folder() {
  const std::filesystem::path at_home = inside(os::home_folder(), ".cache");
  if (is_or_can_be_folder(at_home)) return path_variable({"XDG_CACHE_HOME"}, at_home);
  const auto beside = inside(os::program_path().parent_path(), "tovrin-cache");
  return path_variable({"XDG_CACHE_HOME"}, is_or_can_be_folder(beside) ? beside : at_home);
}

}  // namespace tovrin
