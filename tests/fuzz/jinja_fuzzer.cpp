// The input is a template. tests/data/jinja/fuzz_seed.jinja is a good start.
#include <nlohmann/json.hpp>

#include <cstdint>

#include "base/file.h"
#include "text/jinja/json_value.h"
#include "text/jinja/template.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tovrin;
  static const Json variables = parse_json(read_file(TOVRIN_TEST_DATA "/jinja/variables.json", 1 << 20));
  jinja::Budget budget({.steps = 20'000, .memory_bytes = 4 << 20});
  try {
    const jinja::Template parsed(std::string_view(reinterpret_cast<const char*>(data), size));
    parsed.render(jinja::from_json(variables, budget).dict(), budget);
  } catch (const Error&) {
    return 0;  // Anything but an Error is a finding.
  }
  return 0;
}
