#include "tools/remote/address.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "runtime/core/check.h"

namespace plumb::remote {
namespace {

/// ssh may put a name into a shell command of the user's configuration.
bool is_plain(std::string_view name, std::string_view marks) {
  return !name.empty() && name[0] != '-' && std::ranges::all_of(name, [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || marks.find(static_cast<char>(letter)) != std::string_view::npos;
  });
}

bool is_port(std::string_view text) {
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  return error == std::errc() && end == text.data() + text.size() && port > 0;
}

}  // namespace

std::vector<std::string> ssh_command(const std::string& target) {
  const auto expect = [&](bool holds) {
    if (!holds) fail(ErrorCode::InvalidArgument, "--target is ssh://[USER@]HOST[:PORT], not '{}'", target);
  };
  constexpr std::string_view scheme = "ssh://";
  expect(target.starts_with(scheme));
  std::string_view rest = std::string_view(target).substr(scheme.size());
  if (rest.ends_with('/')) rest.remove_suffix(1);

  // A board that loses its power sends nothing, so ssh has to ask.
  std::vector<std::string> command = {
      "ssh", "-T", "-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=5", "-o", "ServerAliveCountMax=4"};
  if (const size_t at = rest.rfind('@'); at != std::string_view::npos) {
    expect(is_plain(rest.substr(0, at), "._-@"));
    command.insert(command.end(), {"-l", std::string(rest.substr(0, at))});
    rest.remove_prefix(at + 1);
  }
  if (const size_t colon = rest.rfind(':'); colon != std::string_view::npos && !rest.ends_with(']')) {
    expect(is_port(rest.substr(colon + 1)));
    command.insert(command.end(), {"-p", std::string(rest.substr(colon + 1))});
    rest = rest.substr(0, colon);
  }
  const bool is_ipv6 = rest.starts_with('[') && rest.ends_with(']');
  if (is_ipv6) rest = rest.substr(1, rest.size() - 2);
  expect(is_plain(rest, is_ipv6 ? ":.%" : "._-"));
  command.insert(command.end(), {"--", std::string(rest)});
  return command;
}

}  // namespace plumb::remote
