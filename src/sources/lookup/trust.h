#pragma once

#include <map>
#include <string>

#include "lake/relation.h"

namespace cellfill {

// The prior reliability of a table by its origin, from 0 (the table is never used) to 1.
class DomainTrust {
 public:
  // Each line of the file is a domain and its score. An empty path means no file. Throws Error.
  explicit DomainTrust(const std::string& path = "");

  [[nodiscard]] double get_score(const Relation& relation) const;

 private:
  std::map<std::string, double, std::less<>> domains_;
};

}  // namespace cellfill
