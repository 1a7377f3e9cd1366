#pragma once

#include <cstdio>
#include <future>
#include <memory>
#include <string>
#include <thread>

#include "cellfill/options.h"

namespace cellfill {

// Runs llama-server as a child process on loopback, with a random API key. The child is killed when
// this object is destroyed or this process dies.
class LocalServer {
 public:
  // `model` is a GGUF file or hf:OWNER/NAME. Throws Error if the program is missing.
  LocalServer(const std::string& model, unsigned threads);
  LocalServer(const LocalServer&) = delete;
  LocalServer& operator=(const LocalServer&) = delete;
  ~LocalServer();

  // Throws Error, with the tail of the log, if the server exits before it is ready.
  void wait_until_ready(const Progress& progress) const;
  [[nodiscard]] const std::string& get_url() const { return url_; }
  [[nodiscard]] const std::string& get_api_key() const { return api_key_; }

 private:
  std::string url_;
  std::string api_key_;
  std::unique_ptr<FILE, int (*)(FILE*)> log_;
  int child_pid_ = -1;
  std::promise<void> finished_;
  std::jthread spawner_thread_;  // PR_SET_PDEATHSIG fires when the spawning thread exits.
};

// Returns the path of llama-server. Throws Error, with installation instructions, if it is not on
// the PATH.
std::string find_llama_server();

}  // namespace cellfill
