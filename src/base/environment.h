// Environment variables. An empty one counts as unset.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

namespace tovrin {

// The value of the first of `names` that is set, or nothing.
std::string first_variable(std::initializer_list<const char*> names);

// In place of a leading "~", which a shell leaves alone in quotes, as do service files.
std::string with_home_folder(const std::string& path);

// The first of `names` as a path, with the home folder.
std::filesystem::path path_variable(std::initializer_list<const char*> names, const std::filesystem::path& fallback);

// Empty if `folder` is.
std::filesystem::path inside(const std::filesystem::path& folder, std::string_view name);

// $XDG_CACHE_HOME, or ~/.cache. Without a home to write in, as under `adb shell`, "tovrin-cache" beside the program.
// Empty if there is no home, and that cannot be had either.
std::filesystem::path user_cache_folder();

}  // namespace tovrin
