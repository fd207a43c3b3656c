// Mixtures of experts that do not fit in memory.
#include <atomic>
#include <thread>

#include "engine/logits.h"
#include "support/random_model.h"
#include "support/support.h"

namespace tovrin::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Pack : public testing::Test {
 protected:
  // The weights are in memory. A small file stands for where they came from.
  Checkpoint checkpoint_of(const ModelShape& shape) const {
    Checkpoint result = random_checkpoint(shape);
    result.path = folder.write("model", "weights");
    result.files = {File(result.path).stamp()};
    return result;
  }

  // With one byte less than the model needs to be resident.
  ModelOptions tight(const Checkpoint& model, size_t batch = 16) {
    ModelOptions options{.threads = 3, .context = 64, .batch = batch, .outputs = batch, .snapshots = 3};
    options.memory_bytes = plan_model(model, options).memory.total_bytes() - 1;
    options.pack_folder = folder.path() / "packs";
    options.notify = [this](std::string_view note) {
      if (note.find("does not fit") == std::string_view::npos) repairs.emplace_back(note);
    };
    return options;
  }

  std::shared_ptr<Model> mapped() { return load(checkpoint, tight(checkpoint)); }
  bool is_right(const std::shared_ptr<Model>& model) const { return same_bits(all_logits(model, tokens), expected); }

  void flip_byte(uint64_t at) const {
    std::fstream file(path, std::ios::binary | std::ios::in | std::ios::out);
    const auto byte = static_cast<char>(file.seekg(static_cast<std::streamoff>(at)).get() ^ 0x10);
    file.seekp(static_cast<std::streamoff>(at)).put(byte);
  }

  TemporaryFolder folder;
  std::vector<std::string> repairs;
  Checkpoint checkpoint = checkpoint_of({.architecture = "qwen3moe", .layers = 3, .experts = {4, 3, 21}});
  std::vector<Token> tokens = random_tokens(40, 83);  // enough to choose every expert
  Logits expected = all_logits(load(checkpoint), tokens);
  fs::path path = plan_model(checkpoint, tight(checkpoint)).pack.value().path;
};

TEST_F(Pack, GivesTheSameBitsAsMemory) {
  const ModelShape quantized{
      .architecture = "qwen3moe", .format = WeightFormat::Q4_0, .width = 96, .head_dim = 16, .experts = {9, 2, 160}};
  for (const ModelShape& shape : {hybrid_shape(), quantized}) {
    const Checkpoint model = checkpoint_of(shape);
    for (const size_t batch : {1, 16}) {
      const std::shared_ptr<Model> loaded = load(model, tight(model, batch));
      EXPECT_TRUE(loaded->plan().pack);
      EXPECT_TRUE(same_bits(all_logits(loaded, tokens), all_logits(load(model), tokens)));
    }
  }
}

TEST_F(Pack, IsPlannedOnlyWhenItIsNeeded) {
  ModelOptions options = tight(checkpoint, 1);
  const MemoryPlan memory = plan_model(checkpoint, options).memory;
  ++*options.memory_bytes;
  const Plan resident = plan_model(checkpoint, options);
  EXPECT_FALSE(resident.pack);
  EXPECT_EQ(memory.weight_bytes + memory.mapped_bytes, resident.memory.weight_bytes);

  // Rows are padded to 64, and a token chooses three of each layer's four experts.
  const uint64_t expert_bytes = sizeof(float) * 64 * (37 + 37 + 21);
  EXPECT_EQ(memory.mapped_bytes, expert_bytes * 3 * 4);
  EXPECT_EQ(memory.paging_bytes, expert_bytes * 3);
  EXPECT_FALSE(exists(path.parent_path()));
}

TEST_F(Pack, DefaultsLeaveMemoryToTheExperts) {
  ModelShape shape = hybrid_shape();
  shape.experts.count = 256;
  Checkpoint model = checkpoint_of(shape);
  model.settings.trained_context = 1 << 20;
  const auto plan_within = [&](uint64_t bytes, size_t context = 0) {
    return plan_model(model, {.context = context, .batch = 1, .memory_bytes = bytes});
  };
  const uint64_t least = plan_model(model, {.context = 4096, .batch = 1, .snapshots = 3}).memory.total_bytes();
  EXPECT_FALSE(plan_within(least).pack);
  EXPECT_EQ(plan_within(least, 8192).pack.value().resident_context, 4096U);

  const MemoryPlan paged = plan_within(least - 1).memory;
  EXPECT_GT(least - paged.total_bytes() + paged.paging_bytes, paged.mapped_bytes * 7 / 10);
}

TEST_F(Pack, WhatStillDoesNotFitIsRefusedWithFigures) {
  ModelOptions options = tight(checkpoint);
  options.memory_bytes = 1024;
  EXPECT_THAT(error_of([&] { load(checkpoint, options); }),
              AllOf(HasSubstr("even with 285.0 KiB of experts left on disk"), HasSubstr("1.0 KiB is available")));
  EXPECT_FALSE(exists(path.parent_path()));
}

TEST_F(Pack, IsWrittenOnce) {
  mapped();
  const File first(path);
  EXPECT_TRUE(is_right(mapped()));
  EXPECT_TRUE(first.is_at(path));
  EXPECT_THAT(repairs, IsEmpty());
}

TEST_F(Pack, IsReplacedWhenItsSourceOrVersionChanges) {
  mapped();
  ++checkpoint.files[0].changed;
  mapped();
  flip_byte(offsetof(PackHeader, tile_version));
  mapped();
  flip_byte(offsetof(PackHeader, container_version));
  EXPECT_TRUE(is_right(mapped()));
  EXPECT_THAT(repairs, AllOf(testing::SizeIs(3), testing::Each(HasSubstr("out of date"))));
  EXPECT_EQ(list_packs(path.parent_path()).size(), 1U);
}

TEST_F(Pack, AFlippedByteAnywhereIsRepaired) {
  mapped();
  const std::string sound = read_file(path, 1 << 20);
  std::vector<uint64_t> places{0, sizeof(PackHeader) - 1, sound.size() - 9, sound.size() - 1};
  for (uint64_t at = sizeof(PackHeader); at < sound.size(); at += 17003) places.push_back(at);
  for (const uint64_t at : places) {
    flip_byte(at);
    EXPECT_TRUE(is_right(mapped())) << at;
    EXPECT_TRUE(read_file(path, 1 << 20) == sound) << at;
  }
  EXPECT_EQ(repairs.size(), places.size());
}

TEST_F(Pack, AWrongLengthIsRepaired) {
  mapped();
  const uint64_t size = file_size(path);
  for (const uint64_t wrong : {uint64_t{0}, uint64_t{20}, size / 2, size - 1, size + 1}) {
    resize_file(path, wrong);
    EXPECT_TRUE(is_right(mapped())) << wrong;
    EXPECT_EQ(file_size(path), size);
  }
}

TEST_F(Pack, SurvivesDamageAndRemovalWhileItIsMapped) {
  const std::shared_ptr<Model> model = mapped();
  const std::shared_ptr<Model> other = mapped();
  EXPECT_TRUE(is_right(model));
  resize_file(path, 0);
  EXPECT_TRUE(is_right(model));
  EXPECT_TRUE(is_right(other));  // takes the file that the first has written
  EXPECT_THAT(repairs, ElementsAre(HasSubstr("damaged")));

  flip_byte(file_size(path) / 2);
  last_write_time(path, last_write_time(path) + std::chrono::seconds(1));  // as it is when the clock has ticked
  EXPECT_TRUE(is_right(model));
  remove_all(path.parent_path());
  EXPECT_TRUE(is_right(model));
  EXPECT_EQ(repairs.size(), 2U);
}

TEST_F(Pack, IsKeptIfAWriteChangedNothing) {
  const std::shared_ptr<Model> model = mapped();
  EXPECT_TRUE(is_right(model));
  last_write_time(path, last_write_time(path) + std::chrono::seconds(1));
  EXPECT_TRUE(is_right(model));
  EXPECT_THAT(repairs, IsEmpty());
}

TEST_F(Pack, SurvivesTruncationInMidStep) {
  const std::shared_ptr<Model> model = mapped();
  std::atomic<int> passes = 0;
  std::atomic<bool> done = false;
  const std::jthread vandal([&] {
    for (int cut = 0; cut < 30; ++cut) {
      for (const int seen = passes; passes < seen + 2;) std::this_thread::yield();
      std::this_thread::sleep_for(std::chrono::microseconds(37 * cut));
      std::error_code ignored;
      resize_file(path, 0, ignored);
    }
    done = true;
  });
  for (; !done; ++passes) EXPECT_TRUE(is_right(model));
  EXPECT_TRUE(is_right(model));
  EXPECT_EQ(repairs.size(), 30U);
}

TEST_F(Pack, ARepairRefusesASourceThatHasChanged) {
  bool has_changed = false;
  Tensor& stack = checkpoint.tensors.at("blk.1.ffn_up_exps.weight");
  stack.read_rows = [&has_changed, read = stack.read_rows](size_t first, size_t count, std::byte* out) {
    read(first, count, out);
    if (has_changed) *out ^= std::byte{1};
  };
  const std::shared_ptr<Model> model = mapped();
  has_changed = true;
  resize_file(path, 0);
  EXPECT_THAT(error_of([&] { is_right(model); }), HasSubstr("has changed since it was loaded"));
}

TEST_F(Pack, CancellingLeavesNothing) {
  int calls = 0;
  const auto cancel = [&](std::string_view /*what*/, uint64_t /*done*/, uint64_t /*total*/) {
    if (++calls == 4) throw Cancelled();
  };
  EXPECT_THROW(Model(checkpoint, tight(checkpoint), cancel), Cancelled);
  for (const fs::directory_entry& entry : fs::directory_iterator(path.parent_path())) {
    EXPECT_EQ(entry.path().filename(), ".lock");
  }
}

TEST_F(Pack, AWriterWaitsForTheLock) {
  std::optional<PackFolderLock> lock(std::in_place, path.parent_path(), Progress());
  int waits = 0;
  const Model model(checkpoint, tight(checkpoint), [&](std::string_view what, uint64_t /*done*/, uint64_t /*total*/) {
    EXPECT_EQ(what.starts_with("waiting"), lock.has_value());
    if (lock && ++waits == 2) lock.reset();
  });
  EXPECT_EQ(waits, 2);
}

TEST_F(Pack, MakingRoomRemovesOnlyLitterAndOrphans) {
  mapped();
  const fs::path litter = folder.write("packs/.tovrin-0123abcd.tmp", "left by a kill");
  const fs::path foreign = folder.write("packs/photos-2024010112000000.pack", "another program's");
  const PackFolderLock lock(path.parent_path(), {});
  const fs::path next = path.parent_path() / "next";
  EXPECT_THAT(error_of([&] { lock.make_room(next, uint64_t{1} << 60); }),
              AllOf(HasSubstr("has room for"), HasSubstr("TOVRIN_PACK_CACHE")));
  EXPECT_TRUE(exists(path));
  EXPECT_FALSE(exists(litter));

  remove(checkpoint.path);
  lock.make_room(next, 1);
  EXPECT_FALSE(exists(path));
  EXPECT_TRUE(exists(foreign));
}

}  // namespace
}  // namespace tovrin::test
