// The variables and their order of precedence are huggingface_hub's. An empty variable counts as unset.

#include <algorithm>
#include <charconv>

#include "base/environment.h"
#include "base/string_utils.h"
#include "formats/huggingface/folder_checkpoint.h"
#include "hub/hub.h"

namespace tovrin {
namespace {

namespace fs = std::filesystem;

bool is_true(std::string_view value) {
  const std::string word = to_lower(value);
  return word == "1" || word == "on" || word == "yes" || word == "true";
}

}  // namespace

HubSettings HubSettings::from_environment() {
  HubSettings settings;
  const fs::path home = path_variable({"HF_HOME"}, inside(user_cache_folder(), "huggingface"));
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

HubSettings download_settings() {
  HubSettings settings = HubSettings::from_environment();
  settings.check_config = check_folder_config;
  return settings;
}

}  // namespace tovrin
