#include "backends/opencl/source.h"

#include <algorithm>

#include "base/error.h"

namespace tovrin::opencl {
namespace {

// C differs from GLSL and C++ in two declarations: a const is no constant expression, and a struct's name is no type.
// So the shared files start each on a line of its own, and this respells it.
std::string in_c(std::string_view line) {
  const auto between = [&](size_t from, std::string_view end) {
    return line.substr(from, line.find(end, from) - from);
  };
  if (line.starts_with("const uint k") || line.starts_with("const bool k")) {
    const std::string_view name = between(line.find('k'), " = ");
    return fmt::format("enum {{ {} = (int)({}) }};", name, between(line.find(" = ") + 3, ";"));
  }
  if (line.starts_with("struct ")) return fmt::format("typedef struct {0} {0}; {1}", between(7, " "), line);
  return std::string(line);
}

void append_file(std::string_view name, std::string& out) {
  constexpr std::string_view kInclude = "#include \"";
  const auto file = std::ranges::find(source_files(), name, &SourceFile::name);
  TOVRIN_ASSERT(file != source_files().end());
  for (std::string_view rest = file->text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    if (line.starts_with(kInclude)) {
      append_file(line.substr(kInclude.size(), line.rfind('"') - kInclude.size()), out);
    } else {
      out += in_c(line) + '\n';
    }
  }
}

}  // namespace

Source write_source(const gpu::Program& program, const Dialect& dialect, Features features) {
  using enum gpu::Tier;
  Source source{.options = "-w -cl-mad-enable"};
  const auto define = [&](std::string_view name, std::string_view value = "1") {
    source.text += fmt::format("#define {} {}\n", name, value);
  };
#define CONSTANT(id, shader_name, name) define(#shader_name, fmt::format("{}U", program.constants.name));
#include "backends/gpu/shaders/constants.inc"
#undef CONSTANT
  if (program.format) define(format_info(*program.format).name);
  if (program.format) define("FORMAT_LAYOUT", fmt::format("kLayout{}", format_info(*program.format).name));

  if (program.tier != kPlain) {
    source.takes_image = program.format && (features & kImages) != 0;
    if (source.takes_image) define("IMAGES");
    if (dialect.has_ptx) define("NVIDIA_PTX");
    if (program.constants.subgroup > 1) define(dialect.shuffle);
    if (program.constants.subgroup > 1 && dialect.widest_subgroup > 0) define("PINS_SUBGROUPS");
    if (program.tier == kHalf) define("HALVES");
    if (program.tier == kIntegerDot) define("INTEGER_DOT");
    if (program.tier == kIntegerDot) define(dialect.dot);
    if (dialect.language != "CL1.2") source.options += " -cl-uniform-work-group-size -cl-std=" + dialect.language;
  }
  append_file(fmt::format("{}.cl", program.shader), source.text);
  return source;
}

}  // namespace tovrin::opencl
