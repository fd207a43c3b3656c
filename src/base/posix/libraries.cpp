// Compiled apart, so that a static program does not link dlopen.
#include <dlfcn.h>

#include "base/os.h"

namespace tovrin::os {

void* open_library(const std::string& name) { return ::dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL); }

void* find_symbol(void* library, const char* name) { return ::dlsym(library, name); }

std::string library_problem() {
  const char* const problem = ::dlerror();
  return problem != nullptr ? problem : "";
}

}  // namespace tovrin::os
