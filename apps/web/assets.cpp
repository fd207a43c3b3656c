#include "web/assets.h"

namespace tovrin {
namespace {

using namespace std::string_view_literals;

struct Row {
  std::string_view path;
  WebFile file;
};

constexpr Row kRows[] = {
#include "web_files.inc"
};

}  // namespace

std::optional<WebFile> find_web_file(std::string_view path) {
  if (path == "/") path = "/index.html";
  for (const Row& row : kRows) {
    if (row.path == path) return row.file;
  }
  return std::nullopt;
}

}  // namespace tovrin
