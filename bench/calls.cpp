// Times one call of the C++ API, for features.py: bench_calls VERB IN [NAME=VALUE]...

#include <chrono>
#include <iostream>
#include <map>

#include "cellfill/cellfill.h"

int main(int argc, char** argv) try {
  using namespace cellfill;
  const std::vector<std::string> arguments(argv, argv + argc);
  const std::string& verb = arguments.at(1);
  const std::string& input = arguments.at(2);
  std::map<std::string, std::string> settings;
  for (const std::string& argument : std::span(arguments).subspan(3))
    settings[argument.substr(0, argument.find('='))] = argument.substr(argument.find('=') + 1);
  const auto get_list_setting = [&](const char* name) {
    return std::vector(settings[name].empty() ? 0 : 1, settings[name]);
  };
  const FillOptions options{.columns = get_list_setting("column"),
                            .sources = get_list_setting("sources"),
                            .lookup = {.lakes = get_list_setting("lake")}};
  const OutputOptions output{.path = settings["output"], .report = settings["report"]};

  const auto start = std::chrono::steady_clock::now();
  if (verb == "fill") Filling(input, {}, options).write(output);
  if (verb == "apply") Filling(Model::load(settings["model"]), input).write(output);
  if (verb == "fit") Model::fit(input, {}, options).save(output.path);
  if (verb == "profile") profile(input, {}, options);
  if (verb == "evaluate") evaluate(input, {}, {}, options);
  if (verb == "build") build_lake({&input, 1}, output.path);
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
