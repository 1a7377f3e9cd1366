#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <ranges>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/url.h"
#include "cellfill/config.h"
#include "config/config_entry.h"
#include "ensemble/column_settings.h"
#include "file/encoding.h"
#include "file/files.h"
#include "table/setting_errors.h"
#include "text/similarity.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::array<std::string_view, 5> kSourceNames{"rules", "lookup", "patterns", "models",
                                                       "llm"};

using Entry = const ConfigEntry&;
using KeyHandlers = std::map<std::string, std::function<void(Entry)>>;

// Passes each member of `table` to the handler of its key, in which "-" equals "_". `scope` follows
// an unknown key in its error.
void dispatch_keys(Entry table, const std::string& scope, const KeyHandlers& handlers) {
  std::set<std::string> seen_keys;
  for (Entry entry : table.get_members()) {
    std::string key(entry.get_key());
    std::ranges::replace(key, '-', '_');
    if (!handlers.contains(key)) {
      throw UsageError(
          entry.get_place(),
          fmt::format("there is no key {}{}.", quote_text(entry.get_key()), scope),
          suggest_name(key, std::vector<std::string>(std::from_range, std::views::keys(handlers))));
    }
    if (!seen_keys.insert(key).second)
      throw UsageError(entry.get_place(), "the key " + key + " is set twice.", "Remove one.");
    handlers.at(key)(entry);
  }
}

template <typename Target, typename Conversion>
auto bind_target(Target& target, Conversion convert) {
  return [&target, convert](Entry entry) { target = std::invoke(convert, entry); };
}

auto bind_flag(bool& target) { return bind_target(target, &ConfigEntry::to_bool); }
auto bind_path(std::string& target) { return bind_target(target, &ConfigEntry::to_path); }

template <typename Target>
auto bind_count(Target& target, std::int64_t low = 0,
                std::int64_t high = std::numeric_limits<int>::max()) {
  return [&target, low, high](Entry entry) { target = entry.to_count(low, high); };
}

// Converts [LOW, HIGH], in which -inf and inf are open ends, to "LOW:HIGH".
std::string format_bounds(Entry entry) {
  if (entry.get_value().is_string()) return entry.to_string();
  const std::vector<ConfigEntry> ends = entry.get_elements();
  if (ends.size() != 2) entry.throw_value_error("[LOW, HIGH]");
  const std::string low = ends[0].to_text();
  const std::string high = ends[1].to_text();
  return (low == "-inf" ? "" : low) + ':' + (high == "inf" ? "" : high);
}

class ConfigLoader {
 public:
  ConfigLoader(TableOptions& table, FillOptions& fill, OutputOptions& output,
               CommandOptions& command)
      : table_(table), fill_(fill), output_(output), command_(command) {}

  void load_document(Entry document) {
    KeyHandlers handlers = create_table_handlers();
    handlers.merge(create_fill_handlers());
    handlers.merge(create_source_handlers());
    handlers.merge(create_command_handlers());
    dispatch_keys(document, "", handlers);
    // With an endpoint, `llm` names one of its models, and not a file.
    if (const toml::node* model = document.get_value().as_table()->get("llm");
        model != nullptr && fill_.llm.url.empty() && !fill_.llm.model.starts_with("hf:")) {
      std::string path = ConfigEntry(fill_.config, "llm", *model).to_path();
      std::error_code error;
      if (std::filesystem::exists(path, error) || path.ends_with(".gguf"))
        fill_.llm.model = std::move(path);
    }
  }

 private:
  // Returns `setting`, and records its line for errors that only the table reveals.
  std::string record_place(std::string setting, Entry entry) {
    table_.places.try_emplace(setting, entry.get_place());
    return setting;
  }

  // Appends a value or an array of values, each with `prefix`.
  auto bind_list(std::vector<std::string>& target, const std::string& prefix = "") {
    return [this, &target, prefix](Entry entry) {
      for (Entry element : entry.get_elements())
        target.push_back(record_place(prefix + element.to_text(), element));
    };
  }

  void add_tolerance(Entry entry) {
    const std::string setting = entry.to_string();
    const std::size_t separator = setting.rfind('=');
    if (separator == std::string::npos || separator + 1 == setting.size())
      entry.throw_value_error("NAME=X or NAME=X%");
    fill_.column_options.push_back({.name = setting.substr(0, separator),
                                    .tolerance = setting.substr(separator + 1),
                                    .place = entry.get_place()});
  }

  // Each member is SPELLING = VALUE, or VALUE = [SPELLING, ...].
  void add_aliases(const std::string& column, Entry aliases) {
    for (Entry alias : aliases.get_members()) {
      for (Entry element : alias.get_elements()) {
        std::string spelling(alias.get_key());
        std::string value = element.to_text();
        if (trim(spelling).empty() || trim(value).empty())
          element.throw_value_error("a spelling that is not empty");
        if (alias.get_value().is_array()) std::swap(spelling, value);
        record_place(fmt::format("{}={}", column, spelling), element);
        table_.aliases.push_back({column, spelling, value});
      }
    }
  }

  void add_column(Entry table) {
    const std::string name(table.get_key());
    // The keys that are valid only together.
    ColumnOptions options{.name = name, .place = table.get_place()};
    // An entry for one key, so that its errors cite that key's line.
    std::vector<ColumnOptions> key_options;
    const auto add_key_options = [&](Entry entry) -> ColumnOptions& {
      return key_options.emplace_back(ColumnOptions{.name = name, .place = entry.get_place()});
    };
    const auto set_method = [&](Entry entry) {
      options.method = entry.to_choice({"constant", "forward", "linear", "median", "mode"});
      if (!options.value) options.place = entry.get_place();
    };
    const auto set_value = [&](Entry entry) {
      options.value = entry.to_text();
      if (entry.get_value().is_floating_point()) options.value->insert(0, 1, kPlainNumberMark);
      options.place = entry.get_place();
    };
    dispatch_keys(
        table, " for the column " + quote_text(name),
        {{"fill", [&](Entry e) { options.fill = e.to_choice({"auto", "never", "exact", "all"}); }},
         {"method", set_method},
         {"value", set_value},
         {"min_confidence", bind_target(options.min_confidence, &ConfigEntry::to_probability)},
         {"tolerance", [&](Entry e) { add_key_options(e).tolerance = e.to_text(); }},
         {"bounds",
          [&](Entry e) {
            table_.bounds.push_back(record_place(name + '=' + format_bounds(e), e));
          }},
         {"type",
          [&](Entry e) { table_.types.push_back(record_place(name + '=' + e.to_string(), e)); }},
         {"missing", bind_list(table_.missing, name + '=')},
         {"aliases", [&](Entry e) { add_aliases(name, e); }},
         {"on",
          [&](Entry e) {
            for (Entry key : e.get_elements()) add_key_options(key).on = {key.to_text()};
          }},
         {"lake_column", [&](Entry e) { add_key_options(e).lake_column = e.to_string(); }}});
    // An unknown column fails at its first entry, which cites the table's header.
    fill_.column_options.push_back({.name = name, .place = table.get_place()});
    fill_.column_options.push_back(std::move(options));
    fill_.column_options.append_range(key_options);
  }

  void add_checks(Entry table) {
    CheckOptions& checks = output_.checks;
    constexpr auto to_fraction = &ConfigEntry::to_probability;
    dispatch_keys(
        table, " in [checks]",
        {{"max_unfilled_fraction", bind_target(checks.max_unfilled_fraction, to_fraction)},
         {"max_filled_fraction", bind_target(checks.max_filled_fraction, to_fraction)},
         {"fail_on_drift", bind_flag(checks.fail_on_drift)}});
  }

  KeyHandlers create_table_handlers() {
    const auto set_encoding = [this](Entry entry) {
      table_.encoding = entry.to_string();
      locate_errors(entry.get_place(), [&] { convert_encoding("", table_.encoding, "utf-8"); });
    };
    return {{"ignore", bind_list(table_.ignore)},
            {"missing", bind_list(table_.missing)},
            {"not_missing", bind_list(table_.not_missing)},
            {"type", bind_list(table_.types)},
            {"bounds", bind_list(table_.bounds)},
            {"header", bind_target(table_.header, &ConfigEntry::to_bool)},
            {"no_header", [this](Entry e) { table_.header = !e.to_bool(); }},
            {"encoding", set_encoding},
            {"table", bind_target(table_.table, &ConfigEntry::to_text)},
            {"sheet", [this](Entry e) { table_.sheet = record_place(e.to_text(), e); }}};
  }

  KeyHandlers create_fill_handlers() {
    const auto add_columns = [this](Entry entry) {
      if (!entry.get_value().is_table())
        entry.throw_value_error("tables [columns.NAME]. The key column selects those to fill");
      for (Entry column : entry.get_members()) add_column(column);
    };
    const auto add_tolerances = [this](Entry entry) {
      for (Entry element : entry.get_elements()) add_tolerance(element);
    };
    return {{"column", bind_list(fill_.columns)},
            {"columns", add_columns},
            {"fill_all", bind_flag(fill_.fill_all)},
            {"exact_only", bind_flag(fill_.exact_only)},
            {"min_confidence", bind_target(fill_.min_confidence, &ConfigEntry::to_probability)},
            {"tolerance", add_tolerances},
            {"imputations", bind_count(fill_.imputations, 1)},
            {"decisions", bind_path(fill_.decisions)},
            {"seed", bind_count(fill_.seed, 0, std::numeric_limits<std::int64_t>::max())},
            {"threads", bind_count(fill_.threads)},
            {"group_by", bind_list(fill_.group_by)},
            {"order_by", [this](Entry e) { fill_.order_by = record_place(e.to_text(), e); }},
            {"no_order", [this](Entry e) { fill_.use_order = !e.to_bool(); }}};
  }

  KeyHandlers create_source_handlers() {
    const auto add_sources = [this](Entry entry) {
      for (Entry element : entry.get_elements()) {
        const std::string names = element.to_string();
        for (const auto name : std::views::split(names, ',')) {
          std::string source(trim(std::string_view(name)));
          if (!std::ranges::contains(kSourceNames, source))
            element.throw_value_error(fmt::format("among {}", fmt::join(kSourceNames, ", ")));
          fill_.sources.push_back(std::move(source));
        }
      }
    };
    const auto add_lakes = [this](Entry entry) {
      for (Entry element : entry.get_elements()) fill_.lookup.lakes.push_back(element.to_path());
    };
    const auto set_cache = [this](Entry entry) {
      fill_.llm.cache = entry.to_string() == "off" ? "off" : entry.to_path();
    };
    return {
        {"sources", add_sources},
        {"method", [this](Entry e) { fill_.method = e.to_choice({"auto", "ldi", "hybrid"}); }},
        {"lake", add_lakes},
        {"on", bind_list(fill_.lookup.on)},
        {"lake_column", bind_target(fill_.lookup.lake_column, &ConfigEntry::to_string)},
        {"trust", bind_path(fill_.lookup.trust)},
        {"top_k", bind_count(fill_.lookup.top_k)},
        {"coverage", bind_target(fill_.lookup.coverage, &ConfigEntry::to_probability)},
        {"llm", bind_target(fill_.llm.model, &ConfigEntry::to_string)},
        {"llm_url", bind_target(fill_.llm.url, &ConfigEntry::to_string)},
        {"dry_run", bind_flag(fill_.llm.dry_run)},
        {"max_calls", bind_count(fill_.llm.max_calls)},
        {"llm_concurrency", bind_count(fill_.llm.concurrency, 1)},
        {"llm_timeout", bind_target(fill_.llm.timeout_seconds, &ConfigEntry::to_positive_number)},
        {"llm_cache", set_cache},
        {"ldi_p", bind_target(fill_.ldi.p, &ConfigEntry::to_probability)},
        {"ldi_q", bind_target(fill_.ldi.q, &ConfigEntry::to_probability)},
        {"ldi_m", bind_count(fill_.ldi.m, 1)},
        {"ldi_n", bind_count(fill_.ldi.n, 1)},
        {"examples", bind_count(fill_.ldi.k)},
        {"all_columns", bind_flag(fill_.ldi.all_columns)},
        {"random_rows", bind_flag(fill_.ldi.random_rows)}};
  }

  KeyHandlers create_command_handlers() {
    const auto set_mechanism = [this](Entry entry) {
      using enum EvaluateOptions::Mechanism;
      const std::string name = entry.to_choice({"mcar", "mar", "mnar"});
      command_.evaluation.mechanism = name == "mcar" ? mcar : name == "mar" ? mar : mnar;
    };
    const auto add_rates = [this](Entry entry) {
      for (Entry element : entry.get_elements())
        command_.evaluation.rates.push_back(element.to_probability());
    };
    return {{"output", bind_path(output_.path)},
            {"evidence", bind_path(output_.evidence)},
            {"report", bind_path(output_.report)},
            {"summary", bind_path(output_.summary)},
            {"checks", [this](Entry e) { add_checks(e); }},
            {"mark_filled", bind_flag(output_.mark_filled)},
            {"quiet", bind_flag(command_.quiet)},
            {"json", bind_flag(command_.json)},
            {"write_config", bind_path(command_.write_config)},
            {"mechanism", set_mechanism},
            {"rate", add_rates},
            {"repeats", bind_count(command_.evaluation.repeats, 1)}};
  }

  TableOptions& table_;
  FillOptions& fill_;
  OutputOptions& output_;
  CommandOptions& command_;
};

}  // namespace

void load_config(const std::string& path, TableOptions& table, FillOptions& fill,
                 OutputOptions& output, CommandOptions& command) {
  const std::string name = format_path_for_display(path);
  toml::table document;
  try {
    document = toml::parse(*load_file(path));
  } catch (const toml::parse_error& error) {
    throw UsageError({name, fmt::format("line {}", error.source().begin.line)},
                     fmt::format("this is not valid TOML. {}.",
                                 truncate_for_display(remove_password(error.description()), 200)),
                     "Write KEY = VALUE, with text in quotes.");
  } catch (const Error& error) {
    throw error.in_file(name);
  }
  fill.config = path;
  // Set first, so that a run can record an error in any other key.
  if (const toml::node* summary = document.get("summary"))
    output.summary = ConfigEntry(path, "summary", *summary).to_path();
  ConfigLoader(table, fill, output, command).load_document({path, "", document});
}

void load_config(const std::string& path, TableOptions& table, FillOptions& fill,
                 OutputOptions& output) {
  CommandOptions command;
  load_config(path, table, fill, output, command);
}

}  // namespace cellfill
