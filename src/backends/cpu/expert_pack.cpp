#include "backends/cpu/expert_pack.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "backends/cpu/tiles.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/output_file.h"

namespace tovrin::cpu {
namespace {

// Changes with the file's layout, or with PackedMatrix's.
constexpr uint32_t kContainerVersion = 1;

// Packed in memory, then written and synced: unwritten pages cannot be dropped, and memory is short.
constexpr size_t kWriteBytes = size_t{64} << 20;

// Within one op. One change to the file can take two: opening it again, and then writing it.
constexpr size_t kMostRepairs = 4;

static_assert(sizeof(PackHeader) == 8192, "no padding, and experts that start on cache lines");

// Of the source's files and the stacks' shapes. A row of each stack stands for the code that reads and converts it.
uint64_t pack_key(const PackSource& source, std::span<const Tensor> matrices) {
  uint64_t key = hash_bytes(std::as_bytes(std::span(source.files)));
  for (const Tensor& stack : matrices) {
    if (stack.experts == 1) continue;
    const std::string shape = fmt::format("{} {} {} {} {}", stack.name, format_info(stack.format).name, stack.experts,
                                          stack.rows, stack.columns);
    std::vector<std::byte> row(stack.row_bytes());
    stack.read_rows(stack.rows - 1, 1, row.data());
    key = hash_bytes(row, hash_bytes(std::as_bytes(std::span(shape)), key));
  }
  return key;
}

}  // namespace

ExpertPack::ExpertPack(std::span<const Tensor> matrices, const Plan& plan, ThreadPool& threads,
                       const Progress& progress, Notify notify)
    : matrices_(matrices),
      plan_(plan),
      threads_(threads),
      notify_(std::move(notify)),
      header_{.container_version = kContainerVersion,
              .tile_version = kTileVersion,
              .key = pack_key(plan.pack->source, matrices)} {
  plan.pack->source.path.string().copy(header_.source.data(), header_.source.size() - 1);
  for (const Tensor& matrix : matrices) {
    first_experts_.push_back(experts_.size());
    if (matrix.experts == 1) continue;
    const size_t bytes = PackedMatrix::of(matrix).bytes();
    for (size_t index = 0; index < matrix.experts; ++index, hashes_at_ += bytes)
      experts_.push_back({hashes_at_, bytes});
  }
  chosen_.reserve(experts_.size());
  if (open() != Found::kSound) open_or_write(progress);
}

// Maps the file if all but its experts are sound. Nothing may be mapped yet.
ExpertPack::Found ExpertPack::open() {
  const std::filesystem::path& path = plan_.pack->path;
  std::error_code error;
  if (!is_regular_file(path, error)) return Found::kNothing;
  std::vector<uint64_t> hashes(experts_.size() + 1);
  try {
    const File file(path);
    PackHeader header;
    file.read(0, std::as_writable_bytes(std::span(&header, 1)));
    if (header.magic == header_.magic && header != header_) return Found::kStale;
    if (header != header_ || file.size() != file_bytes()) return Found::kDamaged;
    file.read(hashes_at_, std::as_writable_bytes(std::span(hashes)));
  } catch (const Error&) {
    return Found::kDamaged;
  }
  if (hashes.back() != hash_bytes(std::as_bytes(std::span(hashes).first(experts_.size())), header_.key)) {
    return Found::kDamaged;
  }
  if (!hashes_.empty() && hashes != hashes_)
    fail("{} has changed since it was loaded", plan_.pack->source.path.string());

  auto mapped = std::make_unique<MappedFile>(path);
  if (mapped->file().size() != file_bytes()) return Found::kDamaged;
  file_ = std::move(mapped);
  hashes_ = std::move(hashes);
  for (Expert& expert : experts_) expert.is_checked = false;
  return Found::kSound;
}

// A file that is still mapped has a wrong expert. Another process may have replaced it while we waited for the lock.
void ExpertPack::open_or_write(const Progress& progress) {
  const std::filesystem::path& path = plan_.pack->path;
  const PackFolderLock lock(path.parent_path(), progress);
  const bool is_known_bad = file_ && file_->file().is_at(path);
  file_.reset();  // or the disk could not give its room to the new one
  const Found found = is_known_bad ? Found::kDamaged : open();
  if (found == Found::kSound) return;
  if (notify_ && found != Found::kNothing) {
    notify_(fmt::format("{} is {}, and is being written again", path.string(),
                        found == Found::kStale ? "out of date" : "damaged"));
  }
  lock.make_room(path, file_bytes());
  try {
    write(progress);
  } catch (const WriteError& error) {
    fail("{}. {}", error.what(), kPackFolderAdvice);
  }
  if (open() != Found::kSound) fail("{} does not hold what was just written to it. Check the disk", path.string());
}

void ExpertPack::write(const Progress& progress) const {
  OutputFile out(plan_.pack->path);
  out.write(std::as_bytes(std::span(&header_, 1)));
  std::vector<uint64_t> hashes(experts_.size());
  Packer packer(matrices_, threads_);
  const size_t run_bytes = std::min<size_t>(kWriteBytes, plan_.memory.paging_bytes);
  const PageBuffer buffer(std::max(run_bytes, std::ranges::max(experts_, {}, &Expert::bytes).bytes));

  for (MatrixId id = 0; id < matrices_.size(); ++id) {
    const Tensor& source = matrices_[id];
    if (source.experts == 1) continue;
    const PackedMatrix packed = PackedMatrix::of(source, buffer.data());
    std::memset(buffer.data(), 0, buffer.size());  // what lies between tiles
    for (size_t done = 0, count = 0; done < source.experts; done += count) {
      const size_t first = first_experts_[id] + done;
      if (progress) progress("packing the experts", experts_[first].offset, hashes_at_);
      count = std::min(buffer.size() / packed.bytes(), source.experts - done);
      for (size_t i = 0; i < count; ++i) packer.add(source, done + i, packed.expert(i));
      packer.finish_run();
      threads_.for_each(count, [&](size_t i, size_t /*thread*/) {
        hashes[first + i] = hash_bytes({packed.expert(i).data, packed.bytes()});
      });
      out.sync();  // the run before, which the disk took while this one was packed
      out.write({buffer.data(), count * packed.bytes()});
      out.start_sync();
    }
  }
  hashes.push_back(hash_bytes(std::as_bytes(std::span(hashes)), header_.key));
  out.write(std::as_bytes(std::span(hashes)));
  out.sync();
  out.finish();
}

void ExpertPack::list_chosen(const ops::Experts& op, std::span<const float> choices) {
  const size_t count = matrices_[op.gate].experts;
  chosen_.clear();
  if (count == 1) return;  // no stack, so it is resident
  for (const MatrixId id : {op.gate, op.up, op.down}) {
    const std::span stack = std::span(experts_).subspan(first_experts_[id], count);
    for (size_t at = 0; at < choices.size(); at += 2) stack[static_cast<size_t>(choices[at])].is_chosen = true;
    for (size_t index = 0; index < count; ++index) {
      if (std::exchange(stack[index].is_chosen, false)) chosen_.push_back(first_experts_[id] + index);
    }
  }
}

// All reads are started before any is waited for, so that the disk has a full queue. False if an expert is damaged.
bool ExpertPack::fetch_chosen() {
  threads_.for_each(chosen_.size(), [&](size_t item, size_t /*thread*/) {
    Expert& expert = experts_[chosen_[item]];
    expert.is_resident = MappedFile::is_resident(bytes_of(expert));
    if (!expert.is_resident) MappedFile::start_reading(bytes_of(expert));
  });
  std::atomic<bool> sound = true;
  threads_.for_each(chosen_.size(), [&](size_t item, size_t /*thread*/) {
    Expert& expert = experts_[chosen_[item]];
    if (expert.is_resident && expert.is_checked) return;
    expert.is_checked = MappedFile::finish_reading(bytes_of(expert)) &&
                        (expert.is_checked || hash_bytes(bytes_of(expert)) == hashes_[chosen_[item]]);
    if (!expert.is_checked) sound = false;
  });
  return sound;
}

// A file that has been written to may have kept its bytes, so it is opened again and the hashes decide.
void ExpertPack::repair(size_t repairs_so_far) {
  if (repairs_so_far == kMostRepairs) {
    fail("{} was damaged again as soon as it was repaired. Check the disk, and what else writes there",
         plan_.pack->path.string());
  }
  if (file_ && !file_->is_intact()) file_.reset();
  if (file_ || open() != Found::kSound) open_or_write({});
}

}  // namespace tovrin::cpu
