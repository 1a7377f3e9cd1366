#include "sources/lookup/trust.h"

#include <sstream>

#include "cellfill/error.h"
#include "file/files.h"
#include "table/number_format.h"
#include "text/unicode.h"

namespace cellfill {

namespace {

struct TrustParameters {
  double web_score = 0.8;  // For an unlisted domain. It ranks below the user's own files, at 1.
};
constexpr TrustParameters kTrust;

}  // namespace

DomainTrust::DomainTrust(const std::string& path) {
  std::istringstream lines(path.empty() ? "" : read_file(path));
  std::size_t line_number = 0;
  for (std::string line; ++line_number, std::getline(lines, line);) {
    const std::string text = normalize_text(line.substr(0, line.find('#')));
    if (text.empty()) continue;
    const std::size_t separator = text.find_last_of(" ,;");
    const double score = NumberFormat().parse(text.substr(separator + 1));
    if (separator == std::string::npos || !(score >= 0 && score <= 1)) {
      throw Error({path, "line " + std::to_string(line_number)},
                  "this is not a domain and a score from 0 to 1.",
                  "Write, for example: example.org 0.9");
    }
    domains_[text.substr(0, text.find_first_of(" ,;"))] = score;
  }
}

double DomainTrust::get_score(const Relation& relation) const {
  const std::size_t scheme = relation.address.find("://");
  if (scheme == std::string::npos) return relation.local ? 1 : kTrust.web_score;
  std::string host = normalize_text(relation.address.substr(scheme + 3));
  for (host = host.substr(0, host.find_first_of("/:?")); !host.empty();
       host.erase(0, std::min(host.find('.'), host.size()) + 1)) {
    if (const auto domain = domains_.find(host); domain != domains_.end()) return domain->second;
  }
  return kTrust.web_score;
}

}  // namespace cellfill
