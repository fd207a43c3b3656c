#include "engine/session.h"

#include "engine/logits.h"
#include "support/random_model.h"
#include "support/support.h"

namespace tovrin::test {
namespace {

using testing::HasSubstr;

TEST(Session, EditingRegeneratingAndSwitchingMatchAColdRun) {
  const Checkpoint checkpoint = random_checkpoint({.window = 24});
  Session session(load(checkpoint, {.batch = 50}));
  std::vector<Token> prompt = random_tokens(200, 83);
  const auto reused_for = [&](const std::vector<Token>& next) {
    const size_t reused = session.reuse_prefix(next);
    EXPECT_EQ(copy(session.feed(std::span(next).subspan(reused))), cold_logits(checkpoint, next));
    return reused;
  };
  EXPECT_EQ(reused_for(prompt), 0U);
  session.snapshot();
  session.feed(random_tokens(300, 83, 2));  // a reply, far past the window

  EXPECT_EQ(reused_for(prompt), 199U);  // regenerate
  prompt.resize(600, 7);
  EXPECT_EQ(reused_for(prompt), 200U);  // a follow-up
  prompt[590] = 8;
  EXPECT_EQ(reused_for(prompt), 590U);  // an edit near the end
  prompt[70] = (prompt[70] + 1) % 83;
  EXPECT_LE(reused_for(prompt), 70U);                   // an edit behind the window
  EXPECT_EQ(reused_for(random_tokens(90, 83, 9)), 0U);  // another chat
}

TEST(Session, RefusesToPassTheContext) {
  Session session(load(random_checkpoint({}), {.context = 64}));
  EXPECT_THAT(error_of([&] { session.feed(random_tokens(65, 83)); }),
              HasSubstr("65 tokens do not fit the context of 64"));
  session.feed(random_tokens(63, 83));
  session.feed(random_tokens(1, 83));
  EXPECT_THAT(error_of([&] { session.feed(random_tokens(1, 83)); }), HasSubstr("-c"));
  EXPECT_EQ(session.tokens().size(), 64U);
}

TEST(Session, RefusesTokensOutsideTheVocabulary) {
  Session session(load(random_checkpoint({})));
  for (const Token token : {-1, 83})
    EXPECT_THAT(error_of([&] { session.feed({&token, 1}); }), HasSubstr("vocabulary of 83"));
}

TEST(Session, CancellingInsideAStepKeepsTheEarlierOnes) {
  for (const ModelShape& shape : {ModelShape{.layers = 4, .window = 24}, hybrid_shape()}) {
    const Checkpoint checkpoint = random_checkpoint(shape);
    Session session(load(checkpoint, {.batch = 100}));
    const std::vector<Token> tokens = random_tokens(200, 83);
    const auto cancel = [](std::string_view, uint64_t done, uint64_t) {
      if (done > 140) throw Cancelled();
    };
    EXPECT_THROW(session.feed(tokens, cancel), Cancelled);
    ASSERT_EQ(session.tokens().size(), 100U);
    EXPECT_EQ(copy(session.feed(std::span(tokens).subspan(100))), cold_logits(checkpoint, tokens));
  }
}

// Steps that are kept whole, in part or not at all, between snapshots and rewinds.
void expect_cold_bits_whatever_happened(const Checkpoint& checkpoint, const char* device) {
  const auto cold_model = load(checkpoint, {.device = device});
  Session session(load(checkpoint, {.device = device, .batch = 9, .snapshots = 3}));
  std::mt19937 random(1);
  size_t last_snapshot = 0;
  for (unsigned action = 0; action < 150; ++action) {
    const size_t length = session.tokens().size();
    if (random() % 3 == 0) {
      last_snapshot = length + random() % 2 * (random() % 12);
      session.snapshot(last_snapshot - length);
    }
    if (random() % 4 == 0) {
      const size_t target = length - std::min<size_t>(length, random() % 12);
      if (last_snapshot > target) last_snapshot = 0;
      ASSERT_THAT(session.rewind(target), testing::AllOf(testing::Le(target), testing::Ge(last_snapshot)));
    }
    const std::vector<Token> tokens = random_tokens(1 + random() % 9, 83, action);
    std::vector<Token> whole(session.tokens().begin(), session.tokens().end());
    whole.insert(whole.end(), tokens.begin(), tokens.end());
    const Chunk chunk{&session, tokens, 1};
    const Logits logits = copy(session.model().step({&chunk, 1}));
    if (action % 5 == 0) {
      ASSERT_TRUE(same_bits(logits, copy(Session(cold_model).feed(whole)))) << action;
    }
    if (random() % 8 != 0) session.commit(random() % 2 == 0 ? tokens.size() : random() % tokens.size());
  }
}

TEST(Session, RecurrentStateMatchesAColdRunWhateverHappened) {
  for (const char* device : {"cpu", "reference"}) {
    SCOPED_TRACE(device);
    expect_cold_bits_whatever_happened(random_checkpoint(hybrid_shape()), device);
  }
}

TEST(Session, CommittingAPartLeavesTheLogitsAsTheyWere) {
  Session session(load(random_checkpoint(hybrid_shape())));
  const std::vector<Token> tokens = random_tokens(8, 83);
  const Chunk chunk{&session, tokens, 8};
  const std::span<const float> logits = session.model().step({&chunk, 1});
  const Logits expected = copy(logits);
  session.commit(5);
  EXPECT_EQ(copy(logits), expected);
  EXPECT_EQ(session.rewind(4), 4U);
  EXPECT_EQ(copy(session.feed(std::span(tokens).subspan(4))), copy(std::span(expected).last(83)));
}

}  // namespace
}  // namespace tovrin::test
