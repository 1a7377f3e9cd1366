#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "cellfill/export.h"
#include "cellfill/option_reference.h"

namespace cellfill {

// Invalid input, or a failure that the user can act on. what() joins place, finding and remedy.
class CELLFILL_API Error : public std::runtime_error {
 public:
  // The error's location. Either member may be empty.
  struct Place {
    std::string file;
    std::string spot;  // The row, line or column.
  };

  Error(Place place, std::string finding, std::string remedy);
  Error(std::string finding, std::string remedy);

  [[nodiscard]] const Place& place() const { return place_; }
  [[nodiscard]] const std::string& finding() const { return finding_; }
  [[nodiscard]] const std::string& remedy() const { return remedy_; }
  // The options that what() mentions.
  [[nodiscard]] const std::vector<OptionReference>& get_option_references() const {
    return option_references_;
  }

  // Returns the same error, located in `file` unless it already names a file.
  [[nodiscard]] Error in_file(const std::string& file) const;

 private:
  Place place_;
  std::string finding_;
  std::string remedy_;
  std::vector<OptionReference> option_references_;
};

// An option that is invalid for any input.
class CELLFILL_API UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace cellfill
