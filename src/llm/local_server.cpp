#include "llm/local_server.h"

#include <csignal>
#include <filesystem>
#include <random>
#include <sstream>

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/option_text.h"
#include "cellfill/error.h"
#include "llm/http.h"
#include "text/unicode.h"

namespace cellfill {
namespace {

int find_free_port() {
  const int socket_descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* const generic_address = reinterpret_cast<sockaddr*>(&address);
  const bool is_bound = bind(socket_descriptor, generic_address, size) == 0 &&
                        getsockname(socket_descriptor, generic_address, &size) == 0;
  close(socket_descriptor);
  if (!is_bound)
    throw Error("no port is free for llama-server.",
                "Start it yourself, and pass " + cite_option("--llm-url") + ".");
  return ntohs(address.sin_port);
}

std::vector<char*> make_c_string_array(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

int spawn_process(std::vector<std::string> command, std::vector<std::string> environment, int log) {
  const std::vector<char*> arguments = make_c_string_array(command);
  const std::vector<char*> variables = make_c_string_array(environment);
  const int parent = getpid();
  const int child = fork();
  if (child != 0) return child;
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
      dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0) {
    execve(arguments[0], arguments.data(), variables.data());
  }
  _exit(127);
}

}  // namespace

std::string find_llama_server() {
  const char* path = std::getenv("PATH");
  std::istringstream directories(path == nullptr ? "" : path);
  for (std::string directory; std::getline(directories, directory, ':');) {
    std::string program = directory + "/llama-server";
    if (access(program.c_str(), X_OK) == 0) return program;
  }
  throw Error("a local model needs llama-server, which is not on the PATH.",
              "Install llama.cpp (conda install -c conda-forge llama.cpp, or brew install "
              "llama.cpp), or name a running server with " +
                  cite_option("--llm-url") + ".");
}

LocalServer::LocalServer(const std::string& model, unsigned threads)
    : log_(std::tmpfile(), std::fclose) {
  if (!log_)
    throw Error("no temporary file can be created for llama-server's log.",
                "Free disk space in /tmp.");
  const std::string port = std::to_string(find_free_port());
  url_ = "http://127.0.0.1:" + port;
  std::random_device random;
  api_key_ = fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
  const bool is_hub_model = model.starts_with("hf:");
  // One slot, since batches of several would make a reply depend on concurrent requests.
  std::vector<std::string> command{
      find_llama_server(),
      is_hub_model ? "-hf" : "-m",
      is_hub_model ? model.substr(3) : std::filesystem::absolute(model).string(),
      "--host",
      "127.0.0.1",
      "--port",
      port,
      "--ctx-size",
      "8192",
      "--parallel",
      "1"};
  if (threads > 0) command.insert(command.end(), {"--threads", std::to_string(threads)});
  std::vector<std::string> environment{"LLAMA_API_KEY=" + api_key_};
  for (char* const* variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).contains("_API_KEY=")) environment.emplace_back(*variable);
  }
  std::promise<int> started;
  std::future<int> child = started.get_future();
  spawner_thread_ =
      std::jthread([&, started = std::move(started), finished = finished_.get_future()]() mutable {
        started.set_value(spawn_process(command, environment, fileno(log_.get())));
        finished.wait();
      });
  child_pid_ = child.get();
}

LocalServer::~LocalServer() {
  if (child_pid_ > 0 && kill(child_pid_, SIGKILL) == 0) waitpid(child_pid_, nullptr, 0);
  finished_.set_value();
}

void LocalServer::wait_until_ready(const Progress& progress) const {
  while (send_http_request(url_ + "/health", "", api_key_, 5).status != 200) {
    siginfo_t state{};
    if (child_pid_ < 0 || waitid(P_PID, child_pid_, &state, WEXITED | WNOHANG | WNOWAIT) != 0 ||
        state.si_pid != 0) {
      std::string log_tail(400, '\0');
      const off_t size = lseek(fileno(log_.get()), 0, SEEK_END);
      log_tail.resize(
          std::max<ssize_t>(0, pread(fileno(log_.get()), log_tail.data(), log_tail.size(),
                                     std::max<off_t>(0, size - std::ssize(log_tail)))));
      throw Error(
          "llama-server stopped before it was ready: " + truncate_for_display(log_tail, 400),
          "Check that " + cite_option("--llm") + " names a GGUF model.");
    }
    if (progress) progress("loading the model", 0, 1);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

}  // namespace cellfill
