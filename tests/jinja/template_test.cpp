#include "text/jinja/template.h"

#include <nlohmann/json.hpp>
#include <pthread.h>
#include <rapidcheck.h>

#include <sstream>

#include "base/file.h"
#include "support/support.h"
#include "text/jinja/json_value.h"

namespace tovrin::jinja {
namespace {

using test::error_of;
using testing::HasSubstr;

// With `marked`, each run of content stands between « and ».
std::string render(std::string_view source, const Json& variables = Json::object(), Limits limits = {},
                   bool marked = false) {
  Budget budget(limits);
  const Text text = Template(source).render(from_json(variables, budget).dict(), budget);
  std::string result;
  bool inside = false;
  for (size_t at = 0; at <= text.size(); ++at) {
    const bool content = marked && at < text.size() && text.view().origin(at) == Origin::kContent;
    if (std::exchange(inside, content) != content) result += content ? "«" : "»";
    result += text.view().bytes.substr(at, 1);
  }
  return result;
}

std::string error_in(std::string_view source, Limits limits = {}) {
  return error_of([&] { render(source, Json::object(), limits); });
}

std::string repeated(std::string_view text, size_t count) {
  std::string result;
  for (size_t i = 0; i < count; ++i) result += text;
  return result;
}

TEST(Jinja, RendersAndFailsAsJinja2Does) {
  const Json variables = parse_json(read_file(test::data_path("jinja/variables.json"), 1 << 20));
  std::istringstream lines(read_file(test::data_path("jinja/cases.jsonl"), 1 << 20));
  size_t cases = 0;
  for (std::string line; std::getline(lines, line); ++cases) {
    const Json entry = parse_json(line);
    const auto source = entry.at(0).get<std::string>();
    try {
      const std::string output = render(source, variables);
      EXPECT_EQ(output, entry.at(1).is_null() ? "(an error)" : entry.at(1).get<std::string>()) << source;
    } catch (const Error& error) {
      EXPECT_TRUE(entry.at(1).is_null()) << source << "\n" << error.what();
    }
  }
  EXPECT_GT(cases, 200);
}

TEST(Jinja, IgnoresAByteOrderMark) { EXPECT_EQ(render("\xef\xbb\xbf {% if true %}a{% endif %}"), "a"); }

TEST(Jinja, PassesDamagedContentThrough) {
  const Json variables = {{"c", "\x80g\xff \xe2\x82"}};
  EXPECT_EQ(render("{{ c | trim | upper | list | join }}", variables), "\x80G\xff \xe2\x82");
}

TEST(JinjaErrors, NameTheLineAndTheCause) {
  EXPECT_EQ(error_in("a\r\n{{ 1 +\n}}"), "line 3: expected an expression, found '}}'");
  EXPECT_EQ(error_in("{# a\nb -#}\n\n{{ x.y }}"), "line 4: 'x' is undefined");
  EXPECT_EQ(error_in("{% macro m() %}\n{{ 'a' + 1 }}{% endmacro %}\n{{ m() }}"), "line 2: cannot add str and int");
  EXPECT_EQ(error_in("\n{% if 1 %}{% endfor %}"), "line 2: expected 'endif', found 'endfor'");
  EXPECT_EQ(error_in("\n\n\xff"), "line 3: the template is not UTF-8 text");
  EXPECT_EQ(error_in("{{ [].append(1) }}"), "line 1: a template may not change a list with 'append'");
  EXPECT_EQ(error_in("{{ raise_exception('No.') }}"), "line 1: the template refuses this conversation: No.");
}

TEST(JinjaErrors, NameWhatIsUnsupported) {
  EXPECT_THAT(error_in("{{ 'a' | urlize }}"), HasSubstr("the filter 'urlize' is not supported"));
  EXPECT_THAT(error_in("{{ 1 is prime }}"), HasSubstr("the test 'prime' is not supported"));
  EXPECT_THAT(error_in("{% extends 'a' %}"), HasSubstr("the tag 'extends' is not supported"));
  EXPECT_THAT(error_in("{{ 'a'.encode() }}"), HasSubstr("no attribute 'encode'"));
  EXPECT_THAT(error_in("{{ 2 ** 63 }}"), HasSubstr("does not fit 64 bits"));
  EXPECT_THAT(error_in("{{ (-9223372036854775807 - 1) // -1 }}"), HasSubstr("does not fit 64 bits"));
}

TEST(JinjaOrigins, FollowEveryByte) {
  const Json variables = {{"c", " a<é>\n"}, {"d", {{"k", "v"}}}, {"f", "{}%s"}, {"n", 60}};
  const std::pair<std::string, std::string> cases[] = {
      {"'[' + c + ']'", "[« a<é>\n»]"},
      {"('[' ~ c)[:3]", "[« a»"},
      {"('[' ~ c | trim)[::-1]", "«>é<a»["},
      {"c.split('<') | join('<')", "« a»<«é>\n»"},
      {"'-'.join(c.strip())", "«a»-«<»-«é»-«>»"},
      {"c | replace('a', 'b') | trim", "b«<é>»"},
      {"'x_y'.replace('_', d.k)", "x«v»y"},
      {"('x' + c) | upper", "X« A<É>\n»"},
      {"c | tojson(ensure_ascii=true)", R"("« a<\u00e9>\n»")"},
      {"d | tojson", R"({"«k»": "«v»"})"},
      {"d", "{'«k»': '«v»'}"},
      {"d | list | first", "«k»"},
      {"c | trim | e", "«a&lt;é&gt;»"},
      {"'<%s>' % d.k ~ '<{:*>2}>'.format(d.k)", "<«v»><*«v»>"},
      {"f.format('x') % 'y'", "xy"},
      {"'%c' % n", "«<»"},
      {"(c + 'x') | indent(1)", "« a<é>»\n x"},
      {"d.k * 2", "«vv»"},
      {"strftime_now(d.k)", "«v»"},
  };
  for (const auto& [expression, expected] : cases) {
    EXPECT_EQ(render("{{ " + expression + " }}", variables, {}, true), expected) << expression;
  }
  EXPECT_EQ(render("{% macro m(x) %}({{ x }}){% endmacro %}{% set t | trim %} {{ m(d.k) }}{% endset %}{{ t }}",
                   variables, {}, true),
            "(«v»)");
}

TEST(JinjaOrigins, SurviveAnyPipeline) {
  // The template never writes a "<", so each one in the output must be content.
  const std::vector<std::string> steps = {"| trim",
                                          "| upper",
                                          "| title",
                                          "| tojson",
                                          "| reverse",
                                          "| list | string",
                                          "| center(9)",
                                          "| indent",
                                          "| truncate(7)",
                                          "| sort | join",
                                          "| safe",
                                          "| unique | join('a')",
                                          "| replace('a', c)",
                                          "| batch(2) | map('join') | join('-')",
                                          "~ c",
                                          "* 2",
                                          ".split('a') | last",
                                          "[1:]",
                                          ".partition('é')[0]",
                                          ".swapcase()"};
  EXPECT_TRUE(rc::check([&] {
    const auto pieces =
        *rc::gen::container<std::vector<std::string>>(rc::gen::element<std::string>("<", "a", "é", " ", "\n"));
    std::string content = "<";
    for (const std::string& piece : pieces) content += piece;
    std::string expression = "('a b' + c + 'a')";
    for (const std::string& step : *rc::gen::container<std::vector<std::string>>(3, rc::gen::elementOf(steps))) {
      expression = fmt::format("({} {})", expression, step);
    }
    Budget budget;
    const Text text = Template("{{ " + expression + " }}").render(from_json({{"c", content}}, budget).dict(), budget);
    for (size_t at = 0; at < text.size(); ++at) {
      if (text.view().bytes[at] == '<') RC_ASSERT(text.view().origin(at) == Origin::kContent);
    }
  }));
}

constexpr Limits kSmall = {.steps = 200'000, .memory_bytes = 16 << 20};

TEST(JinjaLimits, StopEndlessWork) {
  const std::string shared_halves =
      "{% set ns = namespace(a=[], b=[]) %}{% for i in range(60) %}"
      "{% set ns.a = [ns.a, ns.a] %}{% set ns.b = [ns.b, ns.b] %}{% endfor %}";
  for (const std::string& source : std::vector<std::string>{
           "{% set r = range(9999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
           "{% macro m(n) %}{{ m(n - 1) ~ m(n - 1) if n }}{% endmacro %}{{ m(30) }}",
           "{{ 'a' * 10 ** 18 }}",
           "{{ 'a'.center(10 ** 18) }}",
           "{{ '%999999999999d' % 1 }}",
           "{% set a = 'a' * 20000 %}{{ (a + 'b') in (a + a) }}",
           shared_halves + "{{ ns.a == ns.b }}",
           shared_halves + "{{ ns.a | tojson }}",
       }) {
    EXPECT_THAT(error_in(source, kSmall), HasSubstr("limit of 200000 steps")) << source;
  }
}

TEST(JinjaLimits, StopEndlessGrowth) {
  for (const char* source : {
           "{% set ns = namespace(s='ab') %}{% for i in range(99) %}{% set ns.s = ns.s + ns.s %}{% endfor %}",
           "{{ [1] * 10 ** 18 }}",
           "{{ [1] | slice(10 ** 18) }}",
           "{{ 'a' | indent(10 ** 8) }}",
       }) {
    EXPECT_THAT(error_in(source, {.memory_bytes = 1 << 20}), HasSubstr("limit of 1 MiB of memory")) << source;
  }
  EXPECT_THAT(error_in(std::string(kMaxSourceBytes + 1, 'a')), HasSubstr("more than the limit of 1048576"));
}

TEST(JinjaLimits, CountOnlyLiveMemory) {
  EXPECT_EQ(render("{% set s = 'a' * 9999 %}{% for i in range(999) %}{% set t = 'b' + s %}{% endfor %}done",
                   Json::object(), {.memory_bytes = 1 << 20}),
            "done");
}

TEST(JinjaLimits, AppendingInALoopIsLinear) {
  // Copying the text on each turn would take 20 million steps.
  EXPECT_EQ(render("{% set ns = namespace(s='') %}{% set piece = 'x' * 50 %}{% for i in range(5000) %}"
                   "{% set ns.s = ns.s + piece ~ ',' %}{% endfor %}{{ ns.s | length }}",
                   Json::object(), {.steps = 500'000}),
            "255000");
}

// LeakSanitizer checks these.
TEST(JinjaLimits, ValuesMayReferToThemselves) {
  EXPECT_EQ(render("{% set ns = namespace() %}{% set ns.me = [ns] %}{% for x in [1] %}{{ loop.changed(loop) }}"
                   "{% macro m() %}{{ x }}{% endmacro %}{% set ns.m, ns.l = m, loop %}{% endfor %}"
                   "{{ ns.m() }}{{ ns.l.index }}"),
            "True11");
  EXPECT_THAT(error_in("{% set ns = namespace() %}{% for x in [1] recursive %}{% set ns.l = loop %}{% endfor %}"
                       "{{ ns.l([]) }}"),
              HasSubstr("only inside a loop"));
}

void* nest_deeply(void* /*unused*/) {
  const auto around = [](const char* before, const char* middle, const char* after) {
    return repeated(before, 3000) + middle + repeated(after, 3000);
  };
  const auto recursing = [](const std::string& body) {
    return "{% set ns = namespace(a=1) %}{% for i in range(139) %}{% set ns.a = {'k': ns.a} %}{% endfor %}"
           "{% macro m(x=0) %}{{ ns.a | tojson }}{{ ns.a }}" +
           body + "{% endmacro %}{{ m() }}";
  };
  for (const std::string& source : {
           "{{ " + around("(", "1", ")") + " }}",
           "{{ " + around("[", "1", "]") + " }}",
           "{{ " + around("f(a=", "1", ")") + " }}",
           "{{ " + around("1 is eq [", "1", "]") + " }}",
           "{{ " + around("not ", "1", "") + " }}",
           "{{ " + around("-", "1", "") + " }}",
           "{{ " + around("", "1", " | abs") + " }}",
           "{{ " + around("", "'a'", "[0]") + " }}",
           "{{ " + around("", "1", " if 1") + " }}",
           "{{ 'a' | map(" + around("'map', ", "'upper'", "") + ") }}",
           "{% set " + around("(", "a", ")") + " = 1 %}",
           around("{% for x in [1] %}", "", "{% endfor %}"),
           recursing("{{ m() }}"),
           recursing("{{ m()" + repeated(" | trim", 50) + " }}"),
           recursing("{{ " + repeated("{1: ", 50) + "m()" + repeated("}", 50) + " }}"),
           recursing(repeated("{% filter trim %}", 50) + "{{ m() }}" + repeated("{% endfilter %}", 50)),
           recursing("{% for x in [1, 2] if x == 1 or m() %}{{ '{0.last}'.format(loop) }}{% endfor %}"),
           recursing("{% for x in [1, 2] if x == 1 or m() %}{{ [[[loop]]] | map('map', 'sort', attribute='last') }}{% "
                     "endfor %}"),
           std::string("{% macro m(a=m()) %}{% endmacro %}{{ m() }}"),
           std::string("{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}"),
           std::string(
               "{% set ns = namespace(a=1) %}{% for i in range(999) %}{% set ns.a = [ns.a].copy %}{% endfor %}"),
       }) {
    EXPECT_THAT(error_in(source), HasSubstr("nested")) << excerpt(source, 300);
  }
  EXPECT_EQ(render("{{ 0" + repeated(" + 1", 3000) + " }}"), "3000");
  EXPECT_EQ(render("{% if 0 %}" + repeated("{% elif 0 %}", 3000) + "{% else %}a{% endif %}"), "a");
  return nullptr;
}

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define TOVRIN_PADDED_FRAMES
#endif
#endif
#if defined(TOVRIN_PADDED_FRAMES) || defined(__SANITIZE_ADDRESS__) || !defined(__OPTIMIZE__)
constexpr size_t kStackBytes = 2 << 20;
#else
constexpr size_t kStackBytes = 256 << 10;
#endif

TEST(JinjaLimits, DeepNestingFitsASmallStack) {
  pthread_attr_t attributes;
  pthread_t thread{};
  ASSERT_EQ(pthread_attr_init(&attributes), 0);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, kStackBytes), 0);
  ASSERT_EQ(pthread_create(&thread, &attributes, nest_deeply, nullptr), 0);
  EXPECT_EQ(pthread_join(thread, nullptr), 0);
  pthread_attr_destroy(&attributes);
}

}  // namespace
}  // namespace tovrin::jinja
