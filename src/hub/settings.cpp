// The variables and their order of precedence are huggingface_hub's. An empty variable counts as unset.

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <initializer_list>

#include "base/string_utils.h"
#include "hub/hub.h"

namespace tovrin {
namespace {

namespace fs = std::filesystem;

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return "";
}

bool is_true(std::string_view value) {
  const std::string word = to_lower(value);
  return word == "1" || word == "on" || word == "yes" || word == "true";
}

// A shell leaves a quoted "~" alone, and so do service files.
fs::path path_variable(std::initializer_list<const char*> names, const fs::path& fallback) {
  const std::string value = first_variable(names);
  if (value == "~" || value.starts_with("~/")) return first_variable({"HOME"}) + value.substr(1);
  return value.empty() ? fallback : fs::path(value);
}

fs::path inside(const fs::path& folder, std::string_view name) { return folder.empty() ? folder : folder / name; }

}  // namespace

HubSettings HubSettings::from_environment() {
  HubSettings settings;
  const fs::path user_cache = path_variable({"XDG_CACHE_HOME"}, inside(first_variable({"HOME"}), ".cache"));
  const fs::path home = path_variable({"HF_HOME"}, inside(user_cache, "huggingface"));
  settings.cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, inside(home, "hub"));

  if (const std::string endpoint = first_variable({"HF_ENDPOINT"}); !endpoint.empty()) {
    settings.endpoint = endpoint.substr(0, endpoint.find_last_not_of('/') + 1);
  }
  if (!is_true(first_variable({"HF_HUB_DISABLE_IMPLICIT_TOKEN"}))) {
    settings.token = first_variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
    settings.token_file = path_variable({"HF_TOKEN_PATH"}, inside(home, "token"));
  }
  settings.offline = is_true(first_variable({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}));

  const std::string timeout = first_variable({"HF_HUB_DOWNLOAD_TIMEOUT"});
  int64_t seconds = 0;
  std::from_chars(timeout.data(), timeout.data() + timeout.size(), seconds);
  if (seconds > 0) settings.stall_timeout = std::chrono::seconds(std::min<int64_t>(seconds, 86400));

  settings.certificate_file = first_variable({"CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  settings.certificate_folder = first_variable({"SSL_CERT_DIR"});
  return settings;
}

}  // namespace tovrin
