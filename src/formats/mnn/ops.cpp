#include "formats/mnn/ops.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "formats/locate.h"
#include "formats/model_limits.h"

namespace tovrin::mnn {
namespace {

Tensor vector_of(std::string name, std::vector<float> values) {
  const size_t count = values.size();
  return {
      std::move(name), WeightFormat::F32, 1, count,
      [values = std::make_shared<const std::vector<float>>(std::move(values))](size_t, size_t rows, std::byte* out) {
        std::memcpy(out, values->data(), rows * values->size() * sizeof(float));
      }};
}

// Before the codes come the rank, the shape, and the list of their values.
void read_header(const FlatTable& quantisation, PackedMatrix& matrix) {
  constexpr size_t kLongestHeader = 1 + 2 * 4 + 1 + 256;
  check_extent(matrix.name, *matrix.file, matrix.codes_at, matrix.scales_at - matrix.codes_at);
  std::string bytes(std::min(kLongestHeader, matrix.scales_at - matrix.codes_at), '\0');
  matrix.file->read(matrix.codes_at, std::as_writable_bytes(std::span(bytes)));
  ByteReader header(bytes);
  const auto size = [&] {
    return quantisation.scalar<uint8_t>(11) != 0 ? header.read<uint32_t>() : header.read<uint16_t>();
  };
  if (header.read<uint8_t>() != 2 || size() != matrix.rows || size() != matrix.columns) {
    fail("{} does not start with its shape in {}. One of the two is damaged, or they come from different exports",
         matrix.name, matrix.file->path().filename().string());
  }
  const size_t count = (header.read<uint8_t>() + 255U) % 256 + 1;
  matrix.bits = std::max<size_t>(static_cast<size_t>(std::bit_width(count - 1)), 1);
  bool counts_up = true;
  for (const char value : header.take(count)) {
    counts_up &= static_cast<int8_t>(value) == std::ssize(matrix.values) - (1 << (matrix.bits - 1));
    matrix.values.push_back(static_cast<int8_t>(value));
  }
  if (counts_up) matrix.values.clear();
  matrix.codes_at += bytes.size() - header.rest().size();

  // Since 3.0 the least value is stated as 1, and offsets are those of the value 0. The count of offsets is wrongly 0
  // where the block that was asked for is longer than a row.
  const auto least = quantisation.scalar<int32_t>(8);
  matrix.has_offsets = quantisation.scalar<int32_t>(9) != 0 || least != 0;
  matrix.has_half_scales = quantisation.scalar<uint8_t>(15) == 1;
  if (matrix.has_offsets && least <= 0) matrix.origin = least == 0 ? -128 : least;
}

}  // namespace

FlatTable required(const std::optional<FlatTable>& table) {
  if (!table) fail("an op lacks its parameters. The file is damaged: download it again");
  return *table;
}

void with_net(const std::filesystem::path& path, const File& weights,
              const std::function<void(const FlatTable&)>& read) {
  const std::string bytes = read_file(path, kMaxGraphBytes);
  refuse_placeholder(path, bytes);
  try {
    read(FlatTable::root(bytes));
  } catch (const TruncatedFile& error) {
    fail("{}: {}", weights.path().string(), error.what());
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

Tensor stored_floats(const std::string& name, const FlatTable& table, size_t slot, size_t external_slot,
                     const std::shared_ptr<const File>& weights, bool is_second) {
  const size_t sizes = is_second ? 2 : 1;
  const std::vector<uint64_t> external = table.vector<uint64_t>(external_slot, 1 + sizes);
  if (external.size() <= sizes) return vector_of(name, table.vector<float>(slot, kMaxWidth));
  return stored_tensor(name, WeightFormat::F32, 1, external[sizes] / sizeof(float), weights,
                       checked_add(external[0], is_second ? external[1] : 0));
}

Tensor StoredLinear::matrix() const {
  return is_quantised
             ? unpacked(packed)
             : stored_tensor(packed.name, WeightFormat::F16, packed.rows, packed.columns, packed.file, packed.codes_at);
}

// A record is the weights, their scales and the bias, one after another.
StoredLinear stored_linear(const std::string& name, const FlatTable& convolution,
                           const std::shared_ptr<const File>& weights) {
  constexpr int32_t kQuantised = 1;
  constexpr int32_t kHalves = 3;
  const FlatTable common = required(convolution.table(0));
  const std::optional<FlatTable> quantisation = convolution.table(3);
  const std::vector<uint64_t> record = convolution.vector<uint64_t>(6, 4);
  const int32_t type = quantisation ? quantisation->scalar<int32_t>(2) : 0;
  if (record.size() < 4 || (type != kQuantised && type != kHalves)) {
    fail("{} is not stored as llmexport.py stores a matrix: in the weights' file, quantised or in fp16", name);
  }

  PackedMatrix matrix{.name = name + ".weight",
                      .file = weights,
                      .rows = common.scalar<uint32_t>(10),
                      .columns = checked_multiply(common.scalar<uint32_t>(11), uint64_t{common.scalar<uint32_t>(2, 1)} *
                                                                                   common.scalar<uint32_t>(3, 1)),
                      .codes_at = record[0],
                      .scales_at = checked_add(record[0], record[1]),
                      .scale_bytes = record[2]};
  if (type == kQuantised) read_header(required(quantisation), matrix);
  return {matrix, type == kQuantised,
          record[3] == 0 ? vector_of(name + ".bias", convolution.vector<float>(2, kMaxWidth))
                         : stored_tensor(name + ".bias", WeightFormat::F32, 1, record[3] / sizeof(float), weights,
                                         checked_add(matrix.scales_at, matrix.scale_bytes))};
}

}  // namespace tovrin::mnn
