#include "llm/http.h"

#include <cstdlib>
#include <memory>

#include <curl/curl.h>

#include "file/plugin.h"
#include "text/unicode.h"

namespace cellfill {

CELLFILL_IMPORT(curl, curl_easy_cleanup);
CELLFILL_IMPORT(curl, curl_easy_getinfo);
CELLFILL_IMPORT(curl, curl_easy_header);
CELLFILL_IMPORT(curl, curl_easy_init);
CELLFILL_IMPORT(curl, curl_easy_perform);
CELLFILL_IMPORT(curl, curl_easy_reset);
CELLFILL_IMPORT(curl, curl_easy_setopt);
CELLFILL_IMPORT(curl, curl_easy_strerror);
CELLFILL_IMPORT(curl, curl_free);
CELLFILL_IMPORT(curl, curl_slist_append);
CELLFILL_IMPORT(curl, curl_slist_free_all);
CELLFILL_IMPORT(curl, curl_url);
CELLFILL_IMPORT(curl, curl_url_cleanup);
CELLFILL_IMPORT(curl, curl_url_get);
CELLFILL_IMPORT(curl, curl_url_set);

namespace {

constexpr std::size_t kMaxBodyBytes = 8UZ << 20;

std::size_t append_to_body(const char* bytes, std::size_t /*size*/, std::size_t count,
                           void* destination) {
  auto& body = *static_cast<std::string*>(destination);
  return body.append(bytes, count).size() > kMaxBodyBytes ? 0 : count;
}

}  // namespace

HttpResponse send_http_request(const std::string& url, const std::string& body,
                               const std::string& api_key, double timeout_seconds,
                               const std::string& ca_file) {
  // One handle per thread, so that connections are reused.
  thread_local const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(),
                                                                   curl_easy_cleanup);
  CURL* const curl = handle.get();
  curl_easy_reset(curl);
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  if (!api_key.empty())
    curl_slist_append(headers.get(), ("Authorization: Bearer " + api_key).c_str());
  HttpResponse response;
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(1000 * timeout_seconds));
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 15L);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append_to_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
  for (const char* path : std::initializer_list<const char*>{
           ca_file.c_str(), std::getenv("SSL_CERT_FILE"), std::getenv("CURL_CA_BUNDLE")}) {
    if (path == nullptr || *path == '\0') continue;
    curl_easy_setopt(curl, CURLOPT_CAINFO, path);
    break;
  }
  if (is_loopback(parse_url_host(url))) curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
  if (!body.empty()) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
    return {.body = curl_easy_strerror(code),
            .has_certificate_error =
                code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE};
  }

  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
  curl_off_t seconds = 0;
  if (curl_header* header = nullptr;
      curl_easy_header(curl, "retry-after-ms", 0, CURLH_HEADER, -1, &header) == CURLHE_OK) {
    response.retry_after_seconds = std::strtod(header->value, nullptr) / 1000;
  } else if (curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds) == CURLE_OK && seconds > 0) {
    response.retry_after_seconds = static_cast<double>(seconds);
  }
  return response;
}

std::string parse_url_host(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parts(curl_url(), curl_url_cleanup);
  char* raw_host = nullptr;
  if (!url.starts_with("http") ||
      curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK)
    return "";
  curl_url_get(parts.get(), CURLUPART_HOST, &raw_host, 0);
  const std::unique_ptr<char, void (*)(void*)> host(raw_host, curl_free);
  return host ? normalize_text(host.get()) : "";
}

bool is_loopback(const std::string& host) {
  return host == "localhost" || host == "127.0.0.1" || host == "[::1]";
}

}  // namespace cellfill
