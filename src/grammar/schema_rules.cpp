#include "grammar/schema_rules.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <span>

#include "base/error.h"
#include "base/string_utils.h"
#include "grammar/gemma_rules.h"
#include "grammar/scalar_rules.h"
#include "grammar/schema.h"
#include "text/chat/tool_call.h"
#include "text/tokenizer/unicode.h"

namespace tovrin::grammar {
namespace {

constexpr size_t kMaxSchemas = 20'000;  // with each reference counted once
constexpr size_t kMaxSchemaDepth = 200;
constexpr size_t kMaxExclusiveOptions = 256;
constexpr size_t kKeyPlaces = 64;  // at which another key can part from an object's declared ones, each for a pass

struct Member {
  std::string expression;
  bool is_required = false;
};

enum class Dialect { kJson, kGemma };

class Translator {
 public:
  explicit Translator(Rules& rules, Dialect dialect = Dialect::kJson)
      : rules_(rules), is_gemma_(dialect == Dialect::kGemma) {}

  std::string value(const Schema& schema) {
    const auto [entry, is_new] = names_.try_emplace(schema.identity());
    if (!is_new) return entry->second;
    if (names_.size() > kMaxSchemas) schema.refuse(fmt::format("there are over {} schemas", kMaxSchemas));
    if (++depth_ > kMaxSchemaDepth) schema.refuse(fmt::format("schemas are nested over {} deep", kMaxSchemaDepth));
    const std::string name = entry->second = rules_.reserve();
    rules_.define(name, body(schema));
    --depth_;
    return name;
  }

  std::string object(const Schema& schema) {
    const std::string_view to_key = is_gemma_ ? "" : "to_key";
    const auto member = [&](const std::string& key, const Schema& property) {
      return fmt::format(R"({} ":" {} {})", key, is_gemma_ ? "" : R"(" "?)", value(property));
    };
    std::vector<std::string> names = schema.property_names();
    if (is_gemma_) std::ranges::stable_sort(names, {}, to_lower);  // as its template writes them
    const std::vector<Member> members = declared(schema, names, [&](const std::string& name, const Schema& property) {
      return member(is_gemma_ ? gemma_key(property, name) : literal(Json(name).dump()), property);
    });
    const bool has_others = schema.has_other_properties() && (!is_gemma_ || names.empty());
    const std::string other = has_others ? member(other_key(schema, names), schema.other_properties()) : "";
    const std::string list = member_list(schema, members, other, fmt::format(R"("," {})", to_key));
    if (list.empty()) return R"("{}")";
    const bool may_be_empty = std::ranges::none_of(members, &Member::is_required) && schema.least("minProperties") == 0;
    return fmt::format(R"("{{" {0} ({1} {0}){2} "}}")", to_key, list, may_be_empty ? "?" : "");
  }

  // Only declared properties can be written, since the reader takes each value's type from its declaration.
  std::string tags(const Schema& schema, const Json& document) {
    if (schema.choice() || schema.values() || (schema.property_names().empty() && schema.has_other_properties())) {
      schema.refuse("this model's calls need parameters that are a plain object with properties");
    }
    const std::vector<Member> members =
        declared(schema, schema.property_names(), [&](const std::string& name, const Schema& property) {
          if (name.find('>') != std::string::npos) property.refuse("this model's calls cannot have \">\" in a name");
          return fmt::format("{} {} {}", literal(fmt::format("<parameter={}>\n", name)),
                             is_text_parameter(document, name) ? bare_text(property) : value(property),
                             literal("\n</parameter>\n"));
        });
    const std::string list = member_list(schema, members, "", "");
    const bool may_be_empty = std::ranges::none_of(members, &Member::is_required);
    return list.empty() ? "\"\"" : fmt::format("({}){}", list, may_be_empty ? "?" : "");
  }

 private:
  std::string body(const Schema& schema) {
    if (schema.is_impossible()) schema.refuse("no value can match");
    std::vector<std::string> options;
    if (const std::optional<Schema::Choice> choice = schema.choice()) {
      for (const Schema& option : possible_options(*choice)) options.push_back(value(option));
    } else if (const std::optional<std::vector<Json>> values = listed_values(schema)) {
      for (const Json& listed : *values)
        options.push_back(is_gemma_ ? gemma_literal(schema, listed) : literal(listed.dump()));
    } else {
      for (const std::string& type : schema.types()) options.push_back(typed(schema, type));
      if (options.empty() && schema.allows_type("null")) return is_gemma_ ? any_gemma_value(rules_) : "json_value";
    }
    if (options.empty()) schema.refuse("no value can match");
    return any_of(options);
  }

  std::string typed(const Schema& schema, const std::string& type) {
    if (type == "object") return object(schema);
    if (type == "array") return array(schema);
    if (type == "string") return (is_gemma_ ? gemma_string : string_rule)(rules_, schema);
    if (type == "number" || type == "integer") return number_rule(rules_, schema, type == "integer");
    return type == "boolean" ? R"("true" | "false")" : R"("null")";
  }

  // Strings as they are, and null.
  std::string bare_text(const Schema& schema) {
    std::vector<std::string> options;
    if (const std::optional<Schema::Choice> choice = schema.choice()) {
      for (const Schema& option : possible_options(*choice)) {
        if (option.allows_type("string") || option.allows_type("null")) options.push_back(bare_text(option));
      }
    } else if (const std::optional<std::vector<Json>> values = listed_values(schema)) {
      for (const Json& listed : *values) {
        if (listed.is_string()) options.push_back(literal(listed.get<std::string>()));
        if (listed.is_null()) options.emplace_back(R"("null")");
      }
    } else if (schema.allows_type("string") || schema.allows_type("null")) {
      options.push_back(schema.allows_type("string") ? bare_string_rule(rules_, schema, kXmlValueEnds) : R"("null")");
    }
    if (options.empty()) schema.refuse("this model's calls cannot mix text with other values in this way");
    return rules_.add(any_of(options));
  }

  static std::optional<std::vector<Json>> listed_values(const Schema& schema) {
    std::optional<std::vector<Json>> values = schema.values();
    if (values) schema.refuse_keywords_about(*values, "beside enum or const");
    return values;
  }

  static std::vector<Schema> possible_options(const Schema::Choice& choice) {
    std::vector<Schema> options = choice.options;
    std::erase_if(options, [](const Schema& option) {
      const std::optional<std::vector<Json>> values = option.values();
      return option.is_impossible() ||
             (values ? values->empty() : option.types().empty() && !option.allows_type("null"));
    });
    if (!choice.is_exclusive) return options;
    if (options.size() > kMaxExclusiveOptions) {
      choice.place.refuse(fmt::format("oneOf can have {} options at most", kMaxExclusiveOptions));
    }
    for (const Schema& a : options) {
      for (const Schema& b : options) {
        if (&a == &b || excludes(a, b)) continue;
        choice.place.refuse(
            "oneOf is supported only if types, constants or required properties tell its options apart. "
            "Use anyOf");
      }
    }
    return options;
  }

  template <typename Write>
  static std::vector<Member> declared(const Schema& schema, const std::vector<std::string>& names, Write write) {
    const Schema keys = schema.with(schema.all("propertyNames"));
    const auto says_nothing = [](const Subschema& part) {
      return *part.json == true || *part.json == Json{{"type", "string"}};
    };
    if (!names.empty() && !std::ranges::all_of(schema.all("propertyNames"), says_nothing)) {
      keys.refuse("propertyNames beside properties is not supported");
    }
    std::vector<Member> members;
    for (const std::string& name : names) {
      const Schema property = schema.property(name);
      const bool is_required = schema.is_required(name);
      if (is_required || !property.is_impossible()) members.push_back({write(name, property), is_required});
    }
    return members;
  }

  // At least one of the members, in order, and then any number of `other`. Empty if there can be none.
  std::string member_list(const Schema& schema, std::span<const Member> members, const std::string& other,
                          std::string_view separator) {
    const auto required = static_cast<uint64_t>(std::ranges::count_if(members, &Member::is_required));
    const uint64_t most = schema.most("maxProperties");
    const auto optional = static_cast<double>(members.size() - required);
    rules_.count_passes(optional * optional / 2000);
    const bool can_have_one = !separator.empty() && (!members.empty() || !other.empty());
    if (schema.least("minProperties") > std::max<uint64_t>(required, can_have_one ? 1 : 0)) {
      schema.refuse("minProperties is supported only up to 1, or up to the number of required properties");
    }
    if (most < members.size() || schema.least("minProperties") > most) {
      schema.refuse("maxProperties is supported only from the number of declared properties up");
    }
    const uint64_t most_others = other.empty() ? 0 : most == kUnbounded ? most : most - members.size();
    const auto others = [&](uint64_t count) { return repeated(fmt::format("{} {}", separator, other), 0, count); };

    // From the last member back: the list that starts at a member or, if that is optional, after it.
    std::string start =
        most_others == 0 ? "" : rules_.add(other + " " + others(most_others - (most == kUnbounded ? 0 : 1)));
    bool may_end = true;
    for (const Member& member : members | std::views::reverse) {
      const std::string rest = start.empty() ? "" : fmt::format("({} {}){}", separator, start, may_end ? "?" : "");
      const bool may_skip = !member.is_required && !start.empty();
      start =
          rules_.add(fmt::format("{} {}{}{}", member.expression, rest, may_skip ? " | " : "", may_skip ? start : ""));
      may_end = may_end && !member.is_required;
    }
    return start;
  }

  std::string other_key(const Schema& schema, std::vector<std::string> names) {
    if (is_gemma_ && !schema.all("propertyNames").empty())
      schema.refuse("this model's calls cannot have propertyNames");
    if (is_gemma_) return kAnyGemmaKey;
    if (names.empty()) return bare_key(schema.with(schema.all("propertyNames")));
    for (std::string& name : names) name = Json(name).dump().substr(1);
    std::ranges::sort(names);
    return R"("\"" )" + key_other_than(names, 0, std::max<size_t>(2, kKeyPlaces / names.size()));
  }

  std::string bare_key(const Schema& keys) {
    const std::optional<std::vector<Json>> values = keys.values();
    if (keys.choice() || !keys.allows_type("string") || (values && !std::ranges::all_of(*values, &Json::is_string))) {
      keys.refuse("propertyNames must describe one kind of string");
    }
    return values || keys.is_impossible() ? value(keys) : string_rule(rules_, keys);
  }

  // The end of a key that is none of `names`, which are sorted, have their closing quotes, and agree on their first
  // `done` bytes. It parts from them within `depth` characters, at one that needs no escape.
  std::string key_other_than(std::span<const std::string> names, size_t done, size_t depth) {
    rules_.count_passes(1);
    std::vector<std::string> options;
    std::string taken;
    bool may_end = true;
    while (!names.empty()) {
      const std::string_view next = first_character(std::string_view(names[0]).substr(done)).bytes;
      const auto count = static_cast<size_t>(std::ranges::count_if(
          names, [&](const std::string& name) { return name.compare(done, next.size(), next) == 0; }));
      if (next == "\"") may_end = false;
      if (next != "\"" && next != "\\") {
        taken += next.size() > 1 ? std::string(next) : fmt::format("\\u{:04x}", static_cast<int>(next[0]));
        if (depth > 1)
          options.push_back(literal(next) + " " + key_other_than(names.first(count), done + next.size(), depth - 1));
      }
      names = names.subspan(count);
    }
    options.push_back(fmt::format(R"([^"\\\u0000-\u001f{}] json_string_end)", taken));
    if (may_end) options.emplace_back(R"("\"")");
    return rules_.add(any_of(options));
  }

  std::string array(const Schema& schema) {
    const uint64_t least = schema.least("minItems");
    uint64_t most = schema.most("maxItems");
    const size_t tuple_size = schema.tuple_size();
    std::vector<std::string> items;  // of the tuple, and then one for the rest
    while (items.size() <= tuple_size && items.size() < most) {
      const Schema item = schema.item(items.size());
      item.is_impossible() ? void(most = items.size()) : items.push_back(value(item));
    }
    if (least > most) schema.refuse("no array can have so many items as minItems asks for");
    if (most == 0) return R"("[]")";
    rules_.count_passes(static_cast<double>(std::min<uint64_t>(most == kUnbounded ? least : most, 256)) /
                        64);  // XGrammar unrolls so many

    // From the last back: what follows each item.
    const std::string_view to_item = is_gemma_ ? "" : "to_item";
    const size_t listed = std::max<size_t>(std::min(tuple_size, items.size()), 1);
    std::string rest = repeated(fmt::format(R"("," {} {})", to_item, items.back()),
                                std::max<uint64_t>(least, listed) - listed, most == kUnbounded ? most : most - listed);
    for (size_t i = listed - 1; i > 0; --i) {
      rest = rules_.add(fmt::format(R"(("," {} {} {}){})", to_item, items[i], rest, i < least ? "" : "?"));
    }
    return fmt::format(R"("[" {0} ({1} {2} {0}){3} "]")", to_item, items[0], rest, least > 0 ? "" : "?");
  }

  Rules& rules_;
  bool is_gemma_;
  std::map<std::string, std::string> names_;  // of rules, by their schemas' identities
  size_t depth_ = 0;
};

// In a tool's schema, empty `properties` mean no arguments. Deeper down they mean any object.
bool takes_no_arguments(const Schema& schema) {
  return !schema.all("properties").empty() && schema.property_names().empty() && !schema.choice() && !schema.values() &&
         schema.least("minProperties") == 0 &&
         (schema.all("additionalProperties").empty() || !schema.has_other_properties());
}

std::string object_of_arguments(Rules& rules, const Json& schema, Dialect dialect) {
  const Json object = {{"type", "object"}};
  const Schema arguments(schema, {{&schema}, {&object}}, rules);
  return takes_no_arguments(arguments) ? literal("{}") : Translator(rules, dialect).value(arguments);
}

}  // namespace

std::string value_rule(Rules& rules, const Json& schema) {
  return Translator(rules).value({schema, {{&schema}}, rules});
}

std::string json_arguments_rule(Rules& rules, const Json& schema) {
  return object_of_arguments(rules, schema, Dialect::kJson);
}

std::string gemma_arguments_rule(Rules& rules, const Json& schema) {
  return object_of_arguments(rules, schema, Dialect::kGemma);
}

std::string xml_arguments_rule(Rules& rules, const Json& schema) {
  const Schema arguments(schema, {{&schema}}, rules);
  return takes_no_arguments(arguments) ? kNothing : Translator(rules).tags(arguments, schema);
}

}  // namespace tovrin::grammar
