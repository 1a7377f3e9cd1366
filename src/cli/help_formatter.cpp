#include "cli/help_formatter.h"

namespace cellfill::cli {

std::string HelpFormatter::make_help(const CLI::App* app, std::string name,
                                     CLI::AppFormatMode /*mode*/) const {
  const auto format_section = [&](const std::string& title, const CLI::App* owner,
                                  bool is_positional) {
    const auto options = owner->get_options([&](const CLI::Option* option) {
      return option->get_positional() == is_positional &&
             (owner == app || option != owner->get_help_ptr());
    });
    return options.empty() ? std::string() : make_group(title, is_positional, options);
  };
  std::string commands;
  std::string groups;
  for (const CLI::App* child : app->get_subcommands({})) {
    if (child->get_name().empty()) {
      groups += format_section(child->get_group(), child, false);
    } else {
      commands += make_subcommand(child);
    }
  }
  return app->get_description() + ".\n\n" +
         CLI::detail::trim_copy(make_usage(app, "Usage: " + name)) + '\n' +
         (commands.empty() ? "" : "\nCommands:\n" + commands) +
         format_section("Arguments", app, true) + format_section("Options", app, false) + groups;
}

std::string HelpFormatter::make_option_opts(const CLI::Option* option) const {
  const std::string value_name = option->get_type_name();
  return option->get_expected_max() == 0 || value_name.empty() ? "" : ' ' + value_name;
}

}  // namespace cellfill::cli
