#include "backends/cpu/machine_limits.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "base/arithmetic.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/thread_pool.h"

namespace tovrin::cpu {
namespace {

// The shortest of the passes that fit in `budget`, and of at least three: other programs can only slow one down.
template <typename Pass>
double best_seconds(std::chrono::milliseconds budget, const Pass& pass) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + budget;
  Clock::duration best = Clock::duration::max();
  for (int passes = 0; passes < 3 || Clock::now() < deadline; ++passes) {
    const Clock::time_point start = Clock::now();
    pass();
    best = std::min(best, Clock::now() - start);
  }
  return std::chrono::duration<double>(best).count();
}

// Reads as the decoding kernels do: long streams, a line from each in turn, with prefetches ahead.
template <size_t kStreams, size_t kAheadBytes>
double read_bandwidth(ThreadPool& threads) {
  constexpr size_t kMostBytes = size_t{512} << 20;  // several times the largest caches of desktops
  constexpr size_t kRunBytes = size_t{64} << 10;
  const size_t bytes = std::min<uint64_t>(kMostBytes, available_memory_bytes() / 2);
  const size_t runs = std::max<size_t>(1, bytes / kStreams / kRunBytes);
  const size_t stream_bytes = runs * kRunBytes + kAheadBytes;  // keeps the streams in different sets of the caches
  const PageBuffer buffer(kStreams * stream_bytes);

  // Pages that were never written would all be the same page of zeros.
  const size_t page_bytes = system_page_bytes();
  threads.for_each(ceil_div(buffer.size(), page_bytes),
                   [&](size_t page, size_t /*thread*/) { buffer.data()[page * page_bytes] = std::byte{1}; });

  const double seconds = best_seconds(std::chrono::milliseconds(100), [&] {
    threads.for_each(runs, [&](size_t run, size_t /*thread*/) {
      const std::byte* first = buffer.data() + run * kRunBytes;
      for (const std::byte* line = first; line < first + kRunBytes; line += 64) {
#pragma GCC unroll 16
        for (size_t stream = 0; stream < kStreams; ++stream) {
          __builtin_prefetch(line + stream * stream_bytes + kAheadBytes);
          asm volatile("" ::"r"(line[stream * stream_bytes]));
        }
      }
    });
  });
  return static_cast<double>(kStreams * runs * kRunBytes) / seconds;
}

// Of the best kernel among `formats`, on one task that stays in L2.
double product_rate(const Kernels& kernels, std::initializer_list<WeightFormat> formats, size_t columns,
                    ThreadPool& threads) {
  constexpr size_t kTokens = 240;  // a multiple of every kernel's rows in registers
  constexpr size_t kSumFloats = kTokens * kTaskRows;
  const size_t tasks = 4 * threads.size();
  const std::vector<float> row(columns, 1);
  const PageBuffer sums(threads.size() * kSumFloats * sizeof(float));

  double best = 0;
  for (const FormatKernels& format : std::span(kernels.formats, kernels.format_count)) {
    if (std::ranges::count(formats, format.format) == 0) continue;
    const size_t tile_bytes = kTileRows * format_info(format.format).row_bytes(columns);
    const PageBuffer tiles(kTaskTiles * tile_bytes);
    std::memset(tiles.data(), 0x3c, tiles.size());  // a normal number as fp16 and as fp32
    const PageBuffer prepared(format.input_bytes(kTokens, columns));
    const MatmulInput input{prepared.data(), kTokens, columns};
    for (size_t token = 0; token < kTokens; ++token) format.prepare(row.data(), token, input);

    const double seconds = best_seconds(std::chrono::milliseconds(20), [&] {
      threads.for_each(tasks, [&](size_t /*task*/, size_t thread) {
        format.multiply_many({.tiles = tiles.data(),
                              .tile_stride = tile_bytes,
                              .tile_count = kTaskTiles,
                              .input = input,
                              .first_token = 0,
                              .tokens = kTokens,
                              .sums = sums.as<float>() + thread * kSumFloats});
      });
    });
    best = std::max(best, static_cast<double>(2 * tasks * kSumFloats * columns) / seconds);
  }
  return best;
}

}  // namespace

MachineLimits measure_limits(const Kernels& kernels, size_t threads) {
  using enum WeightFormat;
  ThreadPool pool(threads);
  return {.read_bytes_per_second = std::max(read_bandwidth<kTaskTiles, 1024>(pool), read_bandwidth<1, 8192>(pool)),
          .int8_ops_per_second = product_rate(kernels, {Q4_0, Q4_K, Q8_0}, 1024, pool),
          .fp32_ops_per_second = product_rate(kernels, {F32, F16}, 256, pool)};
}

}  // namespace tovrin::cpu
