// Compares each fast path of reading and writing with a plain implementation, on random input.
#include <gtest/gtest.h>

#include <bit>
#include <charconv>
#include <map>

#include <fmt/format.h>

#include "base/random.h"
#include "cellfill/text.h"
#include "io/csv/csv_syntax.h"
#include "report/json.h"
#include "table/raw_table.h"
#include "table/type_inference.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

std::string join_random_pieces(Random& random, std::size_t max_count,
                               const std::vector<std::string_view>& pieces) {
  std::string text;
  for (std::size_t count = random.next() % (max_count + 1); count > 0; --count)
    text += pieces[random.next() % pieces.size()];
  return text;
}

TEST(CsvSyntax, MaskedSplitEqualsBytewiseSplit) {
  Random random(1);
  std::size_t fast_count = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::vector<std::string_view> pieces{"abc,", ",", "\"x,y\",", "\"\",", "1234567,", " 5 ,"};
    pieces.append_range(std::vector(pieces));
    pieces.push_back(trial % 2 == 0 ? "\n" : "\"z\"\r\n");
    if (trial % 3 == 0) pieces.append_range(std::array{"\"", "a", " ", "\"a\"\"b\"", "\r"});
    const std::string text = join_random_pieces(random, 120, pieces);
    CsvRecord actual;
    CsvRecord expected;
    for (std::size_t offset = 0; offset < text.size(); offset = expected.next) {
      split_record(text, offset, ',', actual);
      split_record_bytewise(text, offset, ',', expected);
      ASSERT_EQ(
          std::tie(actual.fields, actual.end, actual.next, actual.unclosed_quote_offset),
          std::tie(expected.fields, expected.end, expected.next, expected.unclosed_quote_offset))
          << text.substr(offset);
      if (!actual.has_only_enclosing_quotes) continue;
      ++fast_count;
      for (std::string scratch; const std::string_view field : actual.fields)
        ASSERT_EQ(field.starts_with('"') ? field.substr(1, field.size() - 2) : field,
                  unquote(field, scratch));
    }
  }
  EXPECT_GT(fast_count, 3000U);
}

TEST(RawColumnBuilder, NumbersDistinctTextsByFirstOccurrence) {
  Random random(2);
  RawColumnBuilder builder;
  std::map<std::string, std::uint32_t> ids{{"", 0}};
  std::vector<std::uint32_t> expected;
  for (int row = 0; row < 20000; ++row) {
    const std::string text = join_random_pieces(random, 6, {"a", "b", {"\0", 1}, "aaaaaaa"});
    builder.add(text);
    expected.push_back(ids.try_emplace(text, ids.size()).first->second);
  }
  EXPECT_EQ(std::move(builder).finish().ids, expected);
}

TEST(Field, HashesTheNormalizedText) {
  Random random(3);
  for (int trial = 0; trial < 5000; ++trial) {
    const std::string text = join_random_pieces(
        random, trial % 2 == 0 ? 4 : 30, {"A", "Zz@[", " ", "\t", "É", "\x7f", "Long Phrase 12"});
    ASSERT_EQ(hash_normalized_text(text), hash_text(normalize_text(text)) | (ValueHash{1} << 63))
        << text;
  }
}

TEST(NumberFormat, PlainDecimalsScanLikeOtherNumbers) {
  Random random(4);
  const auto get_parts = [](const ParsedNumber& number) {
    return std::tuple(std::bit_cast<std::uint64_t>(number.value), number.digits, number.decimals,
                      number.has_leading_zero, number.group, number.prefix);
  };
  for (int trial = 0; trial < 20000; ++trial) {
    const std::vector<std::string_view> digits{"0", "1", "37", "9", "58"};
    const std::string text =
        fmt::format("{}{}{}.{}", trial % 2 == 0 ? "-" : "", random.next() % 10,
                    join_random_pieces(random, 5, digits), join_random_pieces(random, 5, digits));
    const std::string general_text =
        '+' + text.substr(text.starts_with('-') ? 1 : 0);  // A plus sign selects the general path.
    ParsedNumber expected = scan_number(general_text, '.').value_or(ParsedNumber());
    if (text.starts_with('-') && expected.value != 0) expected.value = -expected.value;
    const ParsedNumber parsed = scan_number(text, '.').value_or(ParsedNumber{.value = kNaN});
    ASSERT_EQ(get_parts(parsed), get_parts(expected)) << text;
    ASSERT_EQ(parsed.value, std::stod(text)) << text;
  }
}

TEST(TypeInference, EarlyRejectionKeepsEveryNumericColumn) {
  Random random(5);
  const std::vector<std::vector<std::string_view>> formats{{"{} kg", "{} g", "{} KG"},
                                                           {"${}k", "${}M", "${}"},
                                                           {"EUR {}", "EUR {}", "eur {}", "{}"},
                                                           {"INV-{}", "inv-{}"},
                                                           {"{},5", "1.{:03},25"}};
  for (const auto& patterns : formats) {
    std::vector<std::string> texts{"unknown", "pending"};
    for (int i = 1; i < 200; ++i)
      texts.push_back(fmt::format(fmt::runtime(patterns[random.next() % patterns.size()]), i));
    std::vector<ValueCount> cells;
    for (const std::string& text : texts) cells.push_back({text, 1});
    Field field;
    infer_logical_type(field, cells, {});
    EXPECT_TRUE(field.number_format) << patterns[0];
  }
}

std::string dump_with_nlohmann(const Explanation& explanation) {
  OrderedJson line{{"row", explanation.row},
                   {"column", explanation.column},
                   {"original", explanation.original},
                   {"value", nullptr},
                   {"confidence", nullptr},
                   {"tolerance", nullptr},
                   {"interval", nullptr},
                   {"source", nullptr},
                   {"evidence", OrderedJson::array()}};
  if (explanation.value) line["value"] = *explanation.value;
  if (explanation.confidence) line["confidence"] = std::floor(*explanation.confidence * 1e4) / 1e4;
  if (explanation.tolerance)
    line["tolerance"] =
        std::strtod(fmt::format("{:.12g}", *explanation.tolerance).c_str(), nullptr);
  if (explanation.interval) line["interval"] = *explanation.interval;
  if (explanation.period)
    line["interval"] = OrderedJson::array({explanation.period->first, explanation.period->second});
  if (explanation.value) line["source"] = explanation.source;
  for (const Evidence& item : explanation.evidence)
    line["evidence"].push_back({{"source", item.source}, {"text", item.text}, {"rows", item.rows}});
  if (!explanation.value) line["reason"] = explanation.reason;
  if (explanation.best_guess) line["best_guess"] = *explanation.best_guess;
  return line.dump(-1, ' ', false, OrderedJson::error_handler_t::replace) + '\n';
}

TEST(Evidence, LinesEqualThoseOfNlohmann) {
  Random random(6);
  const auto make_text = [&] {
    return join_random_pieces(random, 4,
                              {"word ", "\"", "\\", "é", "\n", "\x01", "\x7f", "\xff", "/", "😀"});
  };
  const auto make_number = [&] {
    const std::array numbers{std::bit_cast<double>(random.next()),
                             static_cast<double>(random.next() % 2000) / 100, -0.0, kNaN,
                             kInfinity};
    return numbers.at(random.next() % numbers.size());
  };
  for (int trial = 0; trial < 3000; ++trial) {
    Explanation explanation{.row = random.next(),
                            .column = make_text(),
                            .original = make_text(),
                            .source = make_text(),
                            .reason = make_text()};
    if (random.next() % 2 == 0) explanation.value = make_text();
    if (random.next() % 2 == 0) explanation.best_guess = make_text();
    if (random.next() % 2 == 0) explanation.confidence = make_number();
    if (random.next() % 2 == 0) explanation.tolerance = make_number();
    if (random.next() % 2 == 0) explanation.interval = {make_number(), make_number()};
    if (random.next() % 4 == 0) explanation.period = {make_text(), make_text()};
    while (random.next() % 2 == 0)
      explanation.evidence.push_back(
          {make_text(), make_text(), std::vector<std::size_t>(random.next() % 3, trial)});
    ASSERT_EQ(to_json(explanation), dump_with_nlohmann(explanation));
  }
}

}  // namespace
}  // namespace cellfill
