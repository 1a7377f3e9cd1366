#include "sources/lookup/lookup_request.h"

#include <algorithm>

#include "text/entity_keys.h"

namespace cellfill {

std::string get_lake_column_name(const std::string& setting) {
  return setting.substr(setting.rfind(':') + 1);
}

std::pair<std::string, std::string> split_key_setting(const std::string& setting,
                                                      std::span<const std::string> column_names) {
  const std::size_t split = setting.find('=');
  if (split == std::string::npos || std::ranges::contains(column_names, setting))
    return {setting, ""};
  return {setting.substr(0, split), setting.substr(split + 1)};
}

bool is_same_name(std::string_view a, std::string_view b) {
  return a == b || (hash_spelling(a) != 0 && hash_spelling(a) == hash_spelling(b));
}

std::string_view get_table_stem(const Relation& relation) {
  const std::string_view name =
      std::string_view(relation.address).substr(relation.address.find_last_of('/') + 1);
  return name.substr(0, name.find('.'));
}

LookupRequest LookupRequest::create(const LookupOptions& options, const Table& table) {
  std::vector<std::string> names;
  for (const Column& column : table.columns) names.push_back(column.get_name());
  LookupRequest request{.lake_column = options.lake_column};
  for (const std::string& setting : options.on) {
    const auto [name, lake_name] = split_key_setting(setting, names);
    request.key.push_back({KeyPart::create(table, find_column(names, name, "--on")), lake_name});
  }
  return request;
}

// Both names may contain a colon, so each split is tried.
std::optional<std::size_t> LookupRequest::find_value_column(const Relation& relation) const {
  for (std::size_t begin = 0; begin < lake_column.size(); ++begin) {
    if (begin > 0) {
      const std::string table = lake_column.substr(0, begin - 1);
      if (lake_column[begin - 1] != ':' ||
          !(relation.address == table || relation.address.ends_with('/' + table) ||
            is_same_name(get_table_stem(relation), table) ||
            is_same_name(relation.location, table)))
        continue;
    }
    const std::string name = lake_column.substr(begin);
    auto header = std::ranges::find(relation.header, name);
    if (header == relation.header.end()) {
      header = std::ranges::find_if(relation.header, [&](const std::string& other) {
        return other.contains(':') == name.contains(':') && is_same_name(other, name);
      });
    }
    if (header != relation.header.end()) return header - relation.header.begin();
  }
  return std::nullopt;
}

}  // namespace cellfill
