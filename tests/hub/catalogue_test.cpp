#include "hub/catalogue.h"

#include <algorithm>
#include <map>
#include <set>

#include "hub/outline.h"
#include "support/support.h"

namespace tovrin {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::string expanded(std::string_view name) { return expand_short_name(name).value_or(HubName{"none"}).text(); }

TEST(Catalogue, HasDistinctNamesInOrderOfSize) {
  const std::vector<CatalogueEntry> models = catalogue();
  std::set<std::string> names;
  for (const CatalogueEntry& entry : models) {
    EXPECT_THAT(entry.name, ::testing::MatchesRegex("[a-z][a-z0-9.-]*"));
    EXPECT_TRUE(names.insert(entry.name).second && names.insert(entry.source.text()).second) << entry.name;
    EXPECT_EQ(entry.source.quant.empty(), entry.container != "GGUF") << entry.name;
    EXPECT_FALSE(entry.licence.empty()) << entry.name;
  }
  EXPECT_GE(models.size(), 12U);
  EXPECT_TRUE(std::ranges::is_sorted(models, {}, &CatalogueEntry::size_bytes));
}

TEST(Catalogue, ExpandsNamesInAnyCaseAndWithAnotherQuant) {
  EXPECT_EQ(expanded("Gemma-3-4B"), "ggml-org/gemma-3-4b-it-GGUF:Q4_K_M");
  EXPECT_EQ(expanded("gemma-3-4b:Q8_0"), "ggml-org/gemma-3-4b-it-GGUF:Q8_0");
  for (const char* name : {"", ":", "gemma-3", "gemma-3-4b:", "gemma-3-4b:../x", "./gemma-3-4b"}) {
    EXPECT_EQ(expanded(name), "none") << name;
  }
}

TEST(Catalogue, SuggestsTheNearestNames) {
  for (const char* slip : {"gemma3:4b", "gema-3-4b", "gemma-3-4b-it", "GEMMA_3_4B", "gmema-3-4b"}) {
    EXPECT_THAT(similar_short_names(slip), ElementsAre("gemma-3-4b")) << slip;
  }
  EXPECT_THAT(similar_short_names("llama3.2"), ElementsAre("llama-3.2-1b", "llama-3.2-3b"));
  EXPECT_THAT(similar_short_names("coder"), ElementsAre("qwen3-coder-30b-a3b"));
  for (const char* other : {"", "b", "...", "mistral-7b"}) EXPECT_THAT(similar_short_names(other), IsEmpty()) << other;
}

TEST(Outline, WeighsWhatTheDownloadDoes) {
  for (const CatalogueEntry& entry : catalogue()) {
    size_t bytes = 0;
    for (const auto& [name, tensor] : outline_checkpoint(entry).tensors) bytes += tensor.bytes();
    EXPECT_NEAR(static_cast<double>(bytes) / static_cast<double>(entry.size_bytes), 1, 0.01) << entry.name;
  }
}

// As llama.cpp and transformers report them. Llama's leaves out the 64 RoPE factors that its GGUF holds.
TEST(Outline, HasThePublishedNumberOfParameters) {
  const std::map<std::string, size_t> published = {{"gemma-3-1b", 999'885'952},
                                                   {"llama-3.2-3b", 3'212'749'824},
                                                   {"qwen3.5-4b", 4'205'751'296},
                                                   {"qwen3.5-9b", 8'953'803'264}};
  std::map<std::string, size_t> counted;
  for (const CatalogueEntry& entry : catalogue()) {
    for (const auto& [name, tensor] : outline_checkpoint(entry).tensors) {
      counted[entry.name] += tensor.rows * tensor.columns;
    }
  }
  EXPECT_THAT(counted, ::testing::IsSupersetOf(published));
}

}  // namespace
}  // namespace tovrin
