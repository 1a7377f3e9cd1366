// Fills a table, and says why for each gap: fill_table IN OUT

#include <iostream>

#include <cellfill/cellfill.h>

int main(int count, char** words) {
  if (count != 3) return 2;
  try {
    const auto explain = [](const cellfill::Explanation& gap) {
      std::cout << cellfill::to_text(gap);
    };
    const cellfill::Summary summary =
        cellfill::Filling(words[1]).write({.path = words[2], .on_gap = explain});
    std::cout << cellfill::to_text(summary);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
