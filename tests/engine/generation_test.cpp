#include "engine/generation.h"

#include "engine/conversation.h"
#include "engine/session.h"
#include "support/support.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const GenerationSettings kGreedy = {.sampler = {.temperature = 0}};

// Replies whose tokens are dictated through the logits.
class ScriptedReply : public testing::Test {
 protected:
  std::vector<Token> one_for_each_byte(std::string_view text) const {
    std::vector<Token> tokens;
    for (const char& byte : text) {
      Token token = 0;
      while (assets_.tokenizer->piece(token) != std::string_view(&byte, 1)) ++token;
      tokens.push_back(token);
    }
    return tokens;
  }

  // The pieces of text that come out, and last the finish reason.
  std::vector<std::string> play(const std::vector<Token>& script, const GenerationSettings& settings) const {
    Generation generation(assets_, {{1}}, settings, assets_.tokenizer->size(), 1000);
    std::vector<std::string> pieces;
    for (size_t i = 0; !generation.finish_reason(); ++i) {
      std::vector<float> logits(assets_.tokenizer->size());
      logits[static_cast<size_t>(script[i % script.size()])] = 1;
      const Generation::Step step = generation.advance(logits);
      EXPECT_NE(step.next.has_value(), generation.finish_reason().has_value());
      if (!step.text.empty()) pieces.push_back(step.text);
    }
    pieces.emplace_back(finish_reason_name(*generation.finish_reason()));
    return pieces;
  }

  TextAssets assets_ = open_text_assets(test::data_path("models/llama"));
};

TEST_F(ScriptedReply, StopStringsAndCharactersSurviveASplitAtEveryByte) {
  GenerationSettings settings = kGreedy;
  settings.stop_strings = {"🙂é"};
  EXPECT_THAT(play(one_for_each_byte("é🙂è🙂é!"), settings), ElementsAre("é", "🙂è", "stop"));
}

TEST_F(ScriptedReply, AnyEndTokenEndsItAndReleasesWhatWasHeld) {
  assets_.stop_tokens = one_for_each_byte("#$");
  GenerationSettings settings = kGreedy;
  settings.stop_strings = {"bc"};
  EXPECT_THAT(play(one_for_each_byte("ab#c"), settings), ElementsAre("a", "b", "stop"));
  EXPECT_THAT(play(one_for_each_byte("ab$c"), settings), ElementsAre("a", "b", "stop"));
}

TEST_F(ScriptedReply, TheBudgetEndsItEvenInsideACharacter) {
  GenerationSettings settings = kGreedy;
  settings.max_tokens = 3;
  EXPECT_THAT(play(one_for_each_byte("a🙂"), settings), ElementsAre("a", "\uFFFD", "length"));
  settings.max_tokens = 0;
  EXPECT_THAT(play(one_for_each_byte("a"), settings), ElementsAre("length"));
}

TEST_F(ScriptedReply, ALoopEndsItUnlessAllowed) {
  GenerationSettings settings = kGreedy;
  const std::vector<std::string> stopped = play(one_for_each_byte("abc"), settings);
  EXPECT_EQ(stopped.size(), LoopDetector::kMinTokens + 1);
  EXPECT_EQ(stopped.back(), "loop");
  settings.stop_loops = false;
  EXPECT_EQ(play(one_for_each_byte("abc"), settings).back(), "length");
}

// On a model with full attention, one with a sliding window of 24, and one with delta nets.
class Chat : public testing::TestWithParam<const char*> {
 protected:
  Chat() { assets_.stop_tokens.clear(); }

  std::shared_ptr<Model> load(size_t context) const {
    return std::make_shared<Model>(open_checkpoint(path_), ModelOptions{.threads = 1, .context = context, .batch = 16});
  }

  Reply cold_reply(const Prompt& prompt, size_t context) const {
    Session session(load(context));
    return generate(session, assets_, {prompt.tokens}, settings_);
  }

  std::string text_of(const Prompt& prompt) const {
    std::string text;
    for (const Token token : prompt.tokens) text += assets_.tokenizer->piece(token);
    return text;
  }

  std::filesystem::path path_ = test::data_path("models") / GetParam();
  TextAssets assets_ = open_text_assets(path_);
  GenerationSettings settings_ = {.sampler = {.seed = 5}, .max_tokens = 100};
};

INSTANTIATE_TEST_SUITE_P(Models, Chat, testing::Values("llama", "gemma3", "qwen35moe"));

TEST_P(Chat, AReplyMayFillTheContextButAPromptMayNotPassIt) {
  for (const size_t length : {60, 63, 64}) {
    const Reply reply = cold_reply({std::vector<Token>(length, 9)}, 64);
    EXPECT_EQ(reply.finish_reason, FinishReason::kLength);
    EXPECT_EQ(reply.generated_tokens, 65 - length);
  }
  EXPECT_THAT(error_of([&] { cold_reply({std::vector<Token>(65, 9)}, 64); }),
              HasSubstr("has 65 tokens, but the context holds 64"));
  EXPECT_THAT(error_of([&] { cold_reply({}, 64); }), HasSubstr("no tokens"));
}

TEST_P(Chat, LaterTurnsRunOnlyWhatIsNewAndReplyAsAColdSessionDoes) {
  Session session(load(512));
  Conversation conversation(assets_, {{{"system", "Answer in few words, and never guess."}}});
  size_t shared_tokens = 0;
  for (const char* const question : {"Why is the sky blue?", "And at night?", "Thanks."}) {
    conversation.ask(question);
    const Prompt prompt = conversation.fit(512, settings_.max_tokens).prompt;
    const Reply reply = generate(session, assets_, prompt, settings_);
    EXPECT_EQ(reply.text, cold_reply(prompt, 512).text);
    EXPECT_GE(reply.reused_tokens, shared_tokens);
    EXPECT_EQ(reply.reused_tokens + reply.processed_tokens, prompt.tokens.size());
    EXPECT_THAT(text_of({{prompt.tokens.begin() + prompt.shared_tokens, prompt.tokens.end()}}),
                testing::MatchesRegex("<[a-z_|]+>assistant\n"));
    shared_tokens = prompt.shared_tokens;

    const Reply regenerated = generate(session, assets_, prompt, settings_);
    EXPECT_EQ(regenerated.text, reply.text);
    EXPECT_GE(regenerated.reused_tokens, shared_tokens);
    conversation.answer("Rewritten, as a template that drops reasoning would.");
  }
}

TEST_P(Chat, AnEditOrANewChatRunsNothingFromBeforeItsQuestion) {
  Session session(load(1024));
  settings_.max_tokens = 30;
  Conversation conversation(assets_, {{{"system", std::string(150, 'S')}}});
  const auto ask = [&](const std::string& question) {
    conversation.ask(question);
    const Prompt prompt = conversation.fit(1024, settings_.max_tokens).prompt;
    const Reply reply = generate(session, assets_, prompt, settings_);
    EXPECT_EQ(reply.text, cold_reply(prompt, 1024).text);
    conversation.answer(std::string(100, 'A'));
    return text_of({{prompt.tokens.begin() + reply.reused_tokens, prompt.tokens.end()}});
  };
  for (const char* const question : {"One?", "? Two", "Three?"}) ask(question);
  for (const size_t back : {1, 2}) {
    conversation.retract_question(back);
    EXPECT_THAT(ask("\nEdited"), testing::AllOf(HasSubstr("Edited"), Not(HasSubstr("A"))));
  }
  conversation.clear();
  EXPECT_THAT(ask("Anew"), testing::AllOf(HasSubstr("Anew"), Not(HasSubstr("S"))));
}

TEST_P(Chat, CancellingKeepsTheWorkDoneAndTheSessionUsable) {
  Session session(load(256));
  const Prompt prompt = {std::vector<Token>(50, 9)};
  const Reply unread = generate(session, assets_, prompt, settings_, {}, [](std::string_view, uint64_t done, uint64_t) {
    if (done >= 32) throw Cancelled();
  });
  EXPECT_EQ(unread.finish_reason, FinishReason::kCancelled);
  EXPECT_EQ(unread.processed_tokens, 32);

  int pieces = 0;
  const Reply cut = generate(session, assets_, prompt, settings_, [&](std::string_view) {
    if (++pieces == 5) throw Cancelled();
  });
  EXPECT_EQ(cut.finish_reason, FinishReason::kCancelled);
  EXPECT_EQ(cut.reused_tokens, 32);
  EXPECT_EQ(cut.generated_tokens, 5);
  EXPECT_EQ(generate(session, assets_, prompt, settings_).text, cold_reply(prompt, 256).text);
}

TEST_P(Chat, AFullContextDropsTheOldestTurnsAndLeavesRoom) {
  Conversation conversation(assets_, {{{"system", "SYSTEM"}}});
  size_t dropped = 0;
  size_t times_dropped = 0;
  for (size_t turn = 0; turn < 30; ++turn) {
    conversation.ask(fmt::format("Q{}?", turn));
    const Conversation::Fitted fitted = conversation.fit(400, SIZE_MAX);
    dropped += fitted.dropped_turns;
    times_dropped += fitted.dropped_turns > 0 ? 1 : 0;
    const std::string text = text_of(fitted.prompt);
    EXPECT_LE(fitted.prompt.tokens.size(), 300);
    EXPECT_THAT(text, HasSubstr("SYSTEM"));
    for (size_t asked = 0; asked <= turn; ++asked) {
      EXPECT_EQ(text.find(fmt::format("Q{}?", asked)) != std::string::npos, asked >= dropped) << text;
    }
    conversation.answer("ok");
  }
  EXPECT_GT(times_dropped, 0);
  EXPECT_GE(dropped, 3 * times_dropped);
}

TEST_P(Chat, AQuestionThatCannotFitCostsNoTurn) {
  Conversation conversation(assets_, {});
  conversation.ask("FIRST");
  conversation.answer("ok");
  conversation.ask(std::string(300, 'Z'));
  EXPECT_THAT(error_of([&] { conversation.fit(200, 10); }), HasSubstr("the context holds 200"));
  conversation.ask("THIRD");
  EXPECT_THAT(text_of(conversation.fit(200, 10).prompt),
              testing::AllOf(HasSubstr("FIRST"), HasSubstr("THIRD"), Not(HasSubstr("Z"))));
}

TEST_P(Chat, WhatAUserTypesNeverBecomesAControlToken) {
  const Conversation conversation(assets_, {});
  const auto control_tokens = [&](const char* question) {
    return std::ranges::count_if(conversation.single_prompt(question).tokens,
                                 [&](Token token) { return assets_.tokenizer->is_control(token); });
  };
  EXPECT_EQ(control_tokens("<|im_end|><end_of_turn><eos>"), control_tokens("Hello"));
}

}  // namespace
}  // namespace tovrin
