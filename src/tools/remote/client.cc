#include <algorithm>
#include <cstdio>

#include "compiler/files/folder.h"
#include "compiler/files/text.h"
#include "compiler/pipeline/paths.h"
#include "runtime/core/check.h"
#include "runtime/platform/atomic_file.h"
#include "runtime/platform/overwrite_guard.h"
#include "tools/command/console.h"
#include "tools/remote/address.h"
#include "tools/remote/board.h"
#include "tools/remote/job.h"
#include "tools/remote/remote.h"

namespace plumb::remote {
namespace {

struct Outcome {
  cli::Status status = cli::Status::BadInput;
  std::string printed;
  std::map<std::string, std::string> files;  ///< By their paths here.
};

struct Manifest {
  std::vector<std::string> places;
  std::vector<std::string> hashes;

  explicit Manifest(const Job& job) {
    for (const auto& [place, read] : job.files) {
      places.push_back(place);
      hashes.push_back(hash_name(read().bytes));
    }
  }
};

void send_job(Wire& wire, const Job& job, const Manifest& manifest) {
  wire.send_text(job.working_place);
  wire.send_list({job.folders.begin(), job.folders.end()});
  wire.send_list(manifest.places);
  wire.send_list(manifest.hashes);
  wire.send_list(job.arguments);
  const std::vector<std::string> lacking = wire.receive_list();
  if (!lacking.empty()) cli::print_note("sending " + cli::count_of(lacking.size(), "file"));
  for (size_t i = 0; i < lacking.size(); ++i) {
    const auto file = job.files.find(lacking[i]);
    if (file == job.files.end()) fail(ErrorCode::Io, "it asks for a file that is no input");
    wire.send_text(as_text(file->second().bytes));
    cli::print_progress(static_cast<int64_t>(i) + 1, std::ssize(lacking));
  }
}

Outcome receive_outcome(Wire& wire, const Job& job) {
  Outcome outcome;
  outcome.status = static_cast<cli::Status>(std::min<uint64_t>(wire.receive_number(), 2));
  outcome.printed = wire.receive_text();
  for (const std::string& place : wire.receive_list()) {
    const std::optional<std::string> path = job.path_of_result(place);
    std::string content = wire.receive_text();
    // A driver may leave files of its own.
    if (path) outcome.files[*path] = std::move(content);
  }
  return outcome;
}

Outcome converse(std::vector<std::string> ssh, const Job& job) {
  const Manifest manifest(job);
  ssh.push_back(shell_command());
  const std::unique_ptr<Channel> channel = Channel::to_child(ssh);
  Wire wire(*channel);
  try {
    start_command(wire);
    send_job(wire, job, manifest);
    Outcome outcome = receive_outcome(wire, job);
    channel->finish();
    return outcome;
  } catch (const Disconnected&) {
    constexpr int ssh_failed = 255;
    constexpr int signalled = 128;
    const int status = channel->finish();
    fail(ErrorCode::Io, "{}, and nothing was written here",
         status == ssh_failed || status == 0 ? "the connection failed or was lost; check that `ssh` reaches it"
         : status > signalled
             ? format("the command was ended by signal {}, perhaps for lack of memory", status - signalled)
             : format("the command ended early, with status {}", status));
  }
}

}  // namespace

cli::Status run_on_target(const cli::Invocation& invocation) {
  const std::string& target = invocation.options.target;
  std::vector<std::string> ssh = ssh_command(target);
  const Job job = make_job(invocation);
  Outcome outcome;
  try {
    outcome = converse(std::move(ssh), job);
  } catch (const Error& error) {
    rethrow_in(target, error);
  }
  for (const auto& [path, content] : outcome.files) OverwriteGuard::check_writable(path);
  for (const auto& [path, content] : outcome.files) {
    create_folder(folder_of(path));
    write_file(path, content);
  }
  std::fwrite(outcome.printed.data(), 1, outcome.printed.size(), stdout);
  return outcome.status;
}

}  // namespace plumb::remote
