#include "io/file_set/parts.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include <fmt/format.h>

#include "base/numeric.h"
#include "io/file_set/directory_output.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

constexpr std::string_view kNullPartitionValue = "__HIVE_DEFAULT_PARTITION__";
constexpr std::size_t kNoColumn = SIZE_MAX;

// A percent sign without two hexadecimal digits stays, as in Hive.
std::string decode_percent_escapes(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::string_view digits = text.substr(i + 1, 2);
    std::uint8_t byte = 0;
    const bool is_escape =
        text[i] == '%' && digits.size() == 2 &&
        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
    decoded += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  if (find_invalid_utf8(decoded) < decoded.size())
    throw Error("the partition name " + quote_text(text) + " is not UTF-8.", "Rename it.");
  return decoded;
}

struct Partition {
  std::vector<std::string> keys;
  std::vector<std::string> values;
};

Partition parse_partition(const std::filesystem::path& relative_path) {
  Partition partition;
  for (const std::filesystem::path& directory : relative_path.parent_path()) {
    const std::string_view name = directory.native();
    const std::size_t separator = name.find('=');
    if (separator == 0 || separator == std::string_view::npos) continue;
    const std::string key = decode_percent_escapes(name.substr(0, separator));
    if (std::ranges::contains(partition.keys, key))
      throw Error("its path has the partition key " + quote_text(key) + " twice.", "Rename one.");
    const std::string_view value = name.substr(separator + 1);
    partition.keys.push_back(key);
    partition.values.push_back(value == kNullPartitionValue ? "" : decode_percent_escapes(value));
  }
  return partition;
}

// For each of `names`, its index in `candidates` or kNoColumn. An exact match precedes one in
// another letter case, and no candidate is matched twice.
std::vector<std::size_t> match_names(std::span<const std::string> names,
                                     std::span<const std::string> candidates) {
  if (std::ranges::equal(names, candidates)) return make_index_range(names.size());
  std::vector<std::size_t> indices(names.size(), kNoColumn);
  std::vector<bool> is_matched(candidates.size());
  for (const bool is_exact : {true, false}) {
    std::multimap<std::string, std::size_t> unmatched;
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      if (!is_matched[i])
        unmatched.emplace(is_exact ? candidates[i] : normalize_text(candidates[i]), i);
    }
    for (std::size_t i = 0; i < names.size(); ++i) {
      const auto entry = unmatched.find(is_exact ? names[i] : normalize_text(names[i]));
      if (indices[i] != kNoColumn || entry == unmatched.end()) continue;
      indices[i] = entry->second;
      is_matched[entry->second] = true;
      unmatched.erase(entry);
    }
  }
  return indices;
}

// As match_names(), but throws Error unless the match is one to one.
std::vector<std::size_t> match_all_names(std::span<const std::string> names,
                                         std::span<const std::string> candidates,
                                         std::string_view noun, const std::string& first_path) {
  const std::string remedy = fmt::format(
      "The files of a data set need the same {}s. Fill this file separately, or move "
      "it out of the data set.",
      noun);
  std::vector<std::size_t> indices = match_names(names, candidates);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (indices[i] != kNoColumn) continue;
    throw Error(fmt::format("it lacks the {} {} of {}.", noun, quote_text(names[i]), first_path),
                remedy);
  }
  for (std::size_t i = 0; candidates.size() > names.size() && i < candidates.size(); ++i) {
    if (std::ranges::contains(indices, i)) continue;
    throw Error(fmt::format("it has the {} {}, which {} lacks.", noun, quote_text(candidates[i]),
                            first_path),
                remedy);
  }
  return indices;
}

}  // namespace

void PartSet::register_part(std::size_t index, std::span<const std::string> column_names,
                            std::size_t row_count) {
  Part& part = parts[index];
  part.first_row = row_count_;
  if (column_names.empty()) return;
  part.row_count = row_count;
  row_count_ += row_count;
  const Partition partition = parse_partition(part.relative_path);
  if (!first_index_) {
    first_index_ = index;
    names.assign_range(column_names);
    stored_column_count = names.size();
    key_names_ = partition.keys;
    key_columns = match_names(key_names_, column_names);
    for (std::size_t key = 0; key < key_columns.size(); ++key) {
      if (key_columns[key] != kNoColumn) continue;
      key_columns[key] = names.size();
      names.push_back(key_names_[key]);
    }
  }
  const std::string& first_path = parts[*first_index_].path;
  part.columns = match_all_names(std::span(names).first(stored_column_count), column_names,
                                 "column", first_path);
  for (const std::size_t key :
       match_all_names(key_names_, partition.keys, "partition key", first_path))
    part.key_values.push_back(partition.values[key]);
}

std::size_t PartSet::get_first_index() const {
  if (!first_index_) throw Error("every part file is empty.", "A table needs at least a header.");
  return *first_index_;
}

std::size_t PartSet::find_part_index(std::size_t row) const {
  return std::ranges::upper_bound(parts, row, {}, &Part::get_end_row) - parts.begin();
}

bool PartSet::is_key(std::size_t column) const {
  return std::ranges::contains(key_columns, column);
}

const std::string& PartSet::get_key_value(const Part& part, std::size_t column) const {
  return part.key_values[std::ranges::find(key_columns, column) - key_columns.begin()];
}

void PartSet::for_each_null_key(const std::function<void(std::size_t, std::size_t)>& visit) const {
  for (const Part& part : parts) {
    for (const auto& [column, value] : std::views::zip(key_columns, part.key_values)) {
      for (std::size_t row = part.first_row; value.empty() && row < part.get_end_row(); ++row)
        visit(row, column);
    }
  }
}

TablePatch PartSet::slice_patch(const TablePatch& patch, const Part& part) const {
  TablePatch slice;
  std::vector<std::size_t> part_columns = part.columns;  // By column of `patch`.
  part_columns.resize(patch.schema.size(), kNoColumn);
  // An indicator column follows its source column, wherever this file has that. The last group has
  // the other added columns.
  std::vector<std::vector<std::size_t>> groups(stored_column_count + 1);
  std::size_t previous_column = kNoColumn;
  for (const std::size_t column : patch.column_order) {
    const std::size_t source = std::exchange(previous_column, column);
    if (column < stored_column_count) groups[part.columns[column]].push_back(part.columns[column]);
    if (column < names.size()) continue;
    const AddedColumn& added = patch.added_columns[column - names.size()];
    const bool is_indicator = !added.default_text.empty();
    if (is_indicator && is_key(source)) continue;
    part_columns[column] = stored_column_count + slice.added_columns.size();
    slice.added_columns.push_back(added);
    (is_indicator && source < stored_column_count ? groups[part.columns[source]] : groups.back())
        .push_back(part_columns[column]);
  }
  slice.column_order.assign_range(groups | std::views::join);
  slice.schema.resize(slice.column_order.size());
  for (std::size_t column = 0; column < part_columns.size(); ++column) {
    if (part_columns[column] == kNoColumn) continue;
    slice.schema[part_columns[column]] = patch.schema[column];
    if (patch.fillable_columns.contains(column))
      slice.fillable_columns.insert(part_columns[column]);
  }
  slice.take_cells = [&patch, &part, part_columns](std::size_t end_row) {
    std::vector<CellPatch> cells =
        patch.take_cells(part.first_row + std::min(end_row, part.row_count));
    for (CellPatch& cell : cells) {
      cell.row -= part.first_row;
      cell.column = part_columns[cell.column];
    }
    std::ranges::sort(cells, {},
                      [](const CellPatch& cell) { return std::pair(cell.row, cell.column); });
    return cells;
  };
  return slice;
}

std::unique_ptr<TableOutput> create_part_set_output(const PartSet& set, const std::string& path,
                                                    const AccessLimit& limit,
                                                    PartWriter write_part) {
  std::error_code error;
  const bool is_new_name = path != "-" && !std::filesystem::exists(path, error) &&
                           !std::filesystem::path(path).has_extension();
  if (!is_new_name && !is_directory_path(path)) return nullptr;
  DirectoryContent content{.has_success_marker = set.has_success_marker};
  for (const Part& part : set.parts) content.relative_paths.push_back(part.relative_path);
  content.write_file = [&set, write_part = std::move(write_part)](
                           std::size_t index, const TablePatch& patch, OutputFile& file) {
    const Part& part = set.parts[index];
    if (!part.has_columns()) {
      file.write(*part.file.bytes);
      return;
    }
    locate_part_errors(part.path, [&] { write_part(index, set.slice_patch(patch, part), file); });
  };
  return create_directory_output(path, std::move(content), limit);
}

}  // namespace cellfill
