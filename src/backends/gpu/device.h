// What the GPU executor needs from a driver. Everything here throws DeviceError, and keeps its device alive.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "backends/gpu/shaders/interface.h"

namespace tovrin::gpu {

// A shader is compiled once for each tier that it has, and for each weight format if it reads weights.
enum class Tier { kPlain, kSubgroup, kIntegerDot, kMatrix, kHalf, kImage };

inline constexpr uint64_t kMostBufferBytes = (uint64_t{2} << 30) - 256;  // some compilers take offsets to be signed

struct Constants {
#define CONSTANT(id, shader_name, name) uint32_t name = 0;
#include "backends/gpu/shaders/constants.inc"
#undef CONSTANT

  auto operator<=>(const Constants&) const = default;
};

struct Program {
  std::string_view shader;
  Tier tier = Tier::kPlain;
  std::optional<WeightFormat> format;
  Constants constants;

  auto operator<=>(const Program&) const = default;
};

enum class Memory { kDevice, kHost };

class Buffer {
 public:
  virtual ~Buffer() = default;
  virtual std::byte* mapped() const = 0;  // null unless it is in the host's memory
};

class Pipeline {
 public:
  virtual ~Pipeline() = default;

  // Registers, spills and the like, under the driver's own names. Empty unless they were asked for.
  virtual std::map<std::string, uint64_t> statistics() const { return {}; }
};

using Grid = std::array<uint32_t, 3>;

// 128 bytes, which every device takes.
struct Arguments {
  Grid first_group{};
  std::array<uint32_t, 29> words{};
};

struct Launch {
  const Pipeline* pipeline = nullptr;
  const Buffer* data = nullptr;
  Grid groups{};
  Arguments arguments;
  bool waits = false;     // for all launches before it. The first of a list always does
  bool is_timed = false;  // the clock is read after it
};

// A list of launches that can be submitted again and again. What they name must outlive it.
class Commands {
 public:
  virtual ~Commands() = default;

  // For each timed launch of the last finished run, nanoseconds since the one before, or since the start.
  virtual std::vector<double> times() const = 0;
};

// One thread at a time may use a device, except that several may compile.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::unique_ptr<Buffer> allocate(uint64_t bytes, Memory memory) = 0;
  virtual std::unique_ptr<Pipeline> compile(const Program& program) = 0;
  virtual std::unique_ptr<Commands> record(const Buffer& table, const Buffer& work,
                                           std::span<const Launch> launches) = 0;

  virtual void submit(Commands& commands) = 0;
  virtual void wait() = 0;  // for all that was submitted or sent

  // The first bytes of a buffer on the host. What the host wrote there, later launches see; it must wait before it
  // writes again. Receiving waits, and then the host sees what launches wrote.
  virtual void send(const Buffer& /*buffer*/, uint64_t /*bytes*/) {}
  virtual void receive(const Buffer& /*buffer*/, uint64_t /*bytes*/) { wait(); }

  // From what the host wrote in a buffer, after all that was submitted. Returns when it is done.
  virtual void copy(const Buffer& from, const Buffer& to, uint64_t to_offset, uint64_t bytes) = 0;
  virtual void fetch(const Buffer& from, uint64_t from_offset, const Buffer& to, uint64_t bytes) = 0;  // the way back

  virtual std::vector<std::byte> compiled_pipelines() const = 0;
};

// A device that has been found, but not opened.
struct Adapter {
  DeviceProfile profile;
  std::string version;              // changes with the driver and with our shaders
  uint32_t narrowest_subgroup = 0;  // if a shader may choose its width, the range; otherwise 0
  uint32_t widest_subgroup = 0;

  // Uses no more than `profile`, which is this one's or less. `pipelines` came from compiled_pipelines, or is empty.
  std::function<std::shared_ptr<Device>(const DeviceProfile& profile, std::span<const std::byte> pipelines)> open;
};

struct Driver {
  std::string name;  // as `--device` has it
  std::function<std::vector<Adapter>()> find_adapters;
};

}  // namespace tovrin::gpu
