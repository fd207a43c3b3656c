// Gets JSON that matches a schema, and then a tool call: tools MODEL
#include <tovrin/tovrin.hpp>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: tools MODEL\n";
    return 2;
  }
  const tovrin::Model model(argv[1]);
  const std::string schema = R"({"properties": {"city": {"enum": ["Oslo", "Rome"]}}, "required": ["city"]})";

  std::cout << model.chat({{"user", "Name Italy's capital in JSON."}}, R"({"json_schema": )" + schema + "}").text()
            << '\n';

  const std::string tool = R"({"type": "function", "function": {"name": "weather", "parameters": )" + schema + "}}";
  tovrin::Reply reply =
      model.chat({{"user", "Is it raining in Oslo?"}},
                 R"({"tool_choice": "required", "parallel_tool_calls": false, "tools": [)" + tool + "]}");
  while (const auto event = reply.next()) {
    if (event->kind == TOVRIN_EVENT_CALL) std::cout << event->tool << ' ' << event->text << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
