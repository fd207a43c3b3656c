#pragma once

namespace tovrin::cli {

struct BuildInfo {
  const char* version;
  const char* commit;
  const char* compiler;
};

// Defined in a file that version.cmake writes.
BuildInfo build_info();

}  // namespace tovrin::cli
