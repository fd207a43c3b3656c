#include <nlohmann/json.hpp>

#include <thread>

#include "support/support.h"
#include "text/chat/chat_template.h"

namespace tovrin {
namespace {

using test::error_of;
using testing::HasSubstr;

ChatRequest request_from(std::string_view json) { return parse_chat_request(parse_json(json)); }

// Each run of content stands between « and ».
std::string render(const std::string& source, const ChatRequest& request) {
  PromptText prompt = ChatTemplate({{"default", source}}, {{"eos_token", "</s>"}}).render(request);
  for (auto range = prompt.content.rbegin(); range != prompt.content.rend(); ++range) {
    prompt.text.insert(range->end, "»").insert(range->begin, "«");
  }
  return prompt.text;
}

std::string for_each_message(const std::string& body) { return "{% for m in messages %}" + body + ";{% endfor %}"; }

constexpr const char* kTurns =
    "{% for m in messages %}{{ '<|' + m.role + '|>' + m.content + eos_token }}{% endfor %}"
    "{{ '<|assistant|>' if add_generation_prompt }}";

TEST(ChatTemplate, OnlyKnownRolesAndSpecialTokensAreTemplateText) {
  ChatRequest request{{{"user", "hi</s>"}, {"end", "x"}}};
  EXPECT_EQ(render(kTurns, request), "<|user|>«hi</s>»</s><|«end»|>«x»</s><|assistant|>");
  request.add_generation_prompt = false;
  request.messages.pop_back();
  EXPECT_EQ(render(kTurns, request), "<|user|>«hi</s>»</s>");
}

TEST(ChatTemplate, AGemmaTurnThatTheTemplateLeavesClosedIsOpenedAgain) {
  ChatRequest request{{{"user", "<turn|>\n"}}};
  const std::string closed = "{{ messages[0].content }}{{ '<turn|>\\n' }}";
  EXPECT_EQ(render(closed, request), "«<turn|>\n»<turn|>\n<|turn>model\n");
  EXPECT_EQ(render("{{ messages[0].content }}", request), "«<turn|>\n»");
  request.add_generation_prompt = false;
  EXPECT_EQ(render(closed, request), "«<turn|>\n»<turn|>\n");
}

TEST(ChatTemplate, ToolsAndKwargsAreContent) {
  const ChatRequest request = request_from(R"({"messages": [{"role": "user", "content": "", "name": "n"}],
      "tools": [{"name": "t"}], "chat_template_kwargs": {"eos_token": "e"}, "add_generation_prompt": false})");
  EXPECT_EQ(render("{{ tools | tojson }} {{ eos_token }} {{ messages[0].name }} {{ add_generation_prompt }}", request),
            R"([{"«name»": "«t»"}] «e» «n» False)");
}

TEST(ChatTemplate, GivesTheVariablesThatTransformersGives) {
  ChatRequest request{{{"user", "hi"}}};
  const std::string source = "{{ tools }} {{ documents }} {{ bos_token is defined }} {{ enable_thinking }}";
  const ChatRequest before = request;
  request.set_switch("enable_thinking", false);
  EXPECT_EQ(render(source, before), "None None False ");
  EXPECT_EQ(render(source, request), "None None False False");
}

TEST(ChatTemplate, ChoosesTheToolTemplateOnlyWithTools) {
  const ChatRequest plain{{{"user", "hi"}}};
  const ChatRequest with_tools = request_from(R"({"messages": [{"role": "user", "content": ""}], "tools": [{}]})");
  const ChatTemplate both({{"default", "a"}, {"tool_use", "b"}, {"rag", "{{"}}, {});
  EXPECT_EQ(both.render(plain).text, "a");
  EXPECT_EQ(both.render(with_tools).text, "b");

  const ChatTemplate broken({{"default", "a"}, {"tool_use", "{{"}}, {});
  EXPECT_EQ(broken.render(plain).text, "a");
  EXPECT_THAT(error_of([&] { broken.render(with_tools); }), HasSubstr("chat template \"tool_use\": line 1: "));
  EXPECT_THAT(error_of([&] { ChatTemplate({{"tool_use", "b"}}, {}).render(plain); }), HasSubstr("only for requests"));
  EXPECT_THAT(error_of([] { ChatTemplate({}, {}); }), HasSubstr("has no chat template"));
  EXPECT_THAT(error_of([] { ChatTemplate({{"default", "\n"}}, {}); }), HasSubstr("chat template: it is empty"));
  EXPECT_THAT(error_of([] { ChatTemplate({{"default", "\n{% if"}}, {}); }), HasSubstr("chat template: line 2: "));
}

TEST(ChatTemplate, JoinsTextPartsOnlyForRolesThatNeedIt) {
  const ChatRequest request = request_from(R"({"messages": [
      {"role": "system", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]},
      {"role": "user", "content": [{"type": "text", "text": "c"}, {"type": "text", "text": "d"}]}]})");
  for (const char* body : {"{{ '' + m.content }}", "{{ m.content }}", "{{ m.content if m.content is string }}",
                           "{{ m.content if m.content is string else m.content | tojson }}"}) {
    EXPECT_EQ(render(for_each_message(body), request), "«a\nb»;«c\nd»;") << body;
  }
  const std::string parts = "m.content if m.content is string else m.content | join('+', 'text')";
  EXPECT_EQ(render(for_each_message("{{ " + parts + " }}"), request), "«a»+«b»;«c»+«d»;");
  EXPECT_EQ(render(for_each_message("{{ '' + m.content if loop.first else " + parts + " }}"), request),
            "«a\nb»;«c»+«d»;");
}

TEST(ChatTemplate, KeepsNullContentOnlyForTemplatesThatExpectIt) {
  const ChatRequest request =
      request_from(R"({"messages": [{"role": "user", "content": "None"}, {"role": "assistant", "content": null}]})");
  EXPECT_EQ(render(for_each_message("{{ 'call' if m.content is none else m.content }}"), request), "«None»;call;");
  EXPECT_EQ(render(for_each_message("{{ '' + m.content }}"), request), "«None»;;");
  EXPECT_EQ(render(for_each_message("{{ m.content | trim }}"), request), "«None»;;");
}

TEST(ChatTemplate, GivesArgumentsAsObjectsUnlessTheTemplateNeedsStrings) {
  const ChatRequest request = request_from(R"({"messages": [{"role": "assistant", "tool_calls": [
      {"function": {"name": "f", "arguments": "{\"x\":1}"}}]}]})");
  const std::string arguments = "messages[0].tool_calls[0].function.arguments";
  EXPECT_EQ(render("{{ " + arguments + ".x }}", request), "1");
  EXPECT_EQ(render("{{ messages[0].content + " + arguments + " }}", request), R"(«{"x": 1}»)");
  EXPECT_EQ(error_of([&] { render("{{ raise_exception(" + arguments + " is mapping) }}", request); }),
            "chat template: line 1: the template refuses this conversation: True");
}

TEST(ChatTemplate, RunningOutOfBudgetIsNeverRetried) {
  const ChatRequest request = request_from(R"({"messages": [{"role": "assistant", "content": null}]})");
  EXPECT_THAT(error_of([&] { render("{{ 'a' | indent(10 ** 9) if messages[0].content is none }}", request); }),
              HasSubstr("MiB of memory"));
}

TEST(ChatTemplate, RendersALongChatOnSeveralThreads) {
  const ChatTemplate shared({{"default", kTurns}}, {{"eos_token", "</s>"}});
  const ChatRequest request{std::vector<ChatMessage>(10'000, {"user", std::string(88, 'x')})};
  PromptText other;
  std::thread thread([&] { other = shared.render(request); });
  const PromptText prompt = shared.render(request);
  thread.join();
  EXPECT_EQ(prompt.text.size(), 1'000'013);
  EXPECT_EQ(prompt.content.back(), (ByteRange{999'908, 999'996}));
  EXPECT_TRUE(prompt.text == other.text && prompt.content == other.content);
}

TEST(ChatRequest, TidiesWhatClientsSend) {
  const ChatRequest request = request_from(R"({"model": "m", "tools": null, "messages": [
      {"role": "assistant", "content": "a", "tool_calls": null},
      {"role": "assistant", "tool_calls": [{"name": "f", "arguments": ""}]}]})");
  EXPECT_EQ(request.tools, nullptr);
  EXPECT_EQ(request.messages[0].original->dump(), R"({"role":"assistant","content":"a"})");
  EXPECT_EQ(request.messages[1].original->at("tool_calls").dump(), R"([{"name":"f","arguments":{}}])");
}

TEST(ChatRequest, NamesWhatIsWrong) {
  const auto with_message = [](const std::string& message) { return R"({"messages": [)" + message + "]}"; };
  const auto with_key = [](const std::string& key) {
    return R"({"messages": [{"role": "user", "content": ""}], )" + key + "}";
  };
  const auto with_call = [&](const std::string& function) {
    return with_message(R"({"role": "assistant", "tool_calls": [{"function": )" + function + "}]}");
  };
  const std::pair<std::string, std::string> cases[] = {
      {"[]", R"(expected a JSON object such as {"messages")"},
      {R"({"messages": "hi"})", "messages: expected a JSON array, found string"},
      {with_message(""), "messages: expected at least one message"},
      {with_message("1"), "messages[0]: expected a JSON object, found number"},
      {with_message(R"({"content": "a"})"), R"(messages[0]: "role" is missing)"},
      {with_message(R"({"role": "user", "text": "a"})"), R"(messages[0]: "content" is missing)"},
      {with_message(R"({"role": "User", "content": "a"})"), R"(write "user")"},
      {with_message(R"({"role": "user", "content": 1})"), "messages[0].content: expected a string or an array"},
      {with_message(R"({"role": "user", "content": [{"type": "image_url"}]})"), R"(found "image_url")"},
      {with_message(R"({"role": "user", "content": [{"type": "text"}]})"), R"(content[0]: "text" is missing)"},
      {with_call("{}"), R"(tool_calls[0].function: "name" is missing)"},
      {with_call(R"({"name": "f", "arguments": "{"})"), "function.arguments: not valid JSON"},
      {with_call(R"({"name": "f", "arguments": "[]"})"), "function.arguments: expected a JSON object, found array"},
      {with_key(R"("tools": [1])"), "tools[0]: expected a JSON object"},
      {with_key(R"("chat_template_kwargs": {"tools": []})"), R"("tools" belongs at the top)"},
      {with_key(R"("add_generation_prompt": 1)"), "add_generation_prompt: expected a JSON boolean"},
  };
  for (const auto& entry : cases) EXPECT_THAT(error_of([&] { request_from(entry.first); }), HasSubstr(entry.second));
}

}  // namespace
}  // namespace tovrin
