// Compiled apart, so that a static program does not link dlopen.
#include <dlfcn.h>

#include "base/os.h"

namespace tovrin::os {

namespace {

constexpr int kMode = RTLD_NOW | RTLD_LOCAL;

// An Android app's child process does not inherit its view of the vendor's libraries. This is how the system's own
// programs reach them.
[[maybe_unused]] void* open_vendor_library(const std::string& name) {
  void* const support = ::dlopen("libvndksupport.so", kMode);
  void* const load = support == nullptr ? nullptr : ::dlsym(support, "android_load_sphal_library");
  return load == nullptr ? nullptr : reinterpret_cast<void* (*)(const char*, int)>(load)(name.c_str(), kMode);
}

}  // namespace

void* open_library(const std::string& name) {
#ifdef __ANDROID__
  if (void* const library = ::dlopen(name.c_str(), kMode)) return library;
  if (void* const library = open_vendor_library(name)) return library;
#endif
  return ::dlopen(name.c_str(), kMode);  // last, so that a failure leaves its reason
}

void* find_symbol(void* library, const char* name) { return ::dlsym(library, name); }

std::string library_problem() {
  const char* const problem = ::dlerror();
  return problem != nullptr ? problem : "";
}

}  // namespace tovrin::os
