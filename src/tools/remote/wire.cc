#include "tools/remote/wire.h"

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/core/check.h"
#include "runtime/core/limits.h"

namespace plumb::remote {

/// Every system that Plumb runs on is little-endian.
using NumberBytes = std::array<char, sizeof(uint64_t)>;

void Wire::send_raw(std::string_view bytes) {
  if (!channel_.send(std::as_bytes(std::span(bytes)))) throw Disconnected();
}

void Wire::send_number(uint64_t number) {
  const auto bytes = std::bit_cast<NumberBytes>(number);
  send_raw({bytes.data(), bytes.size()});
}

void Wire::send_text(std::string_view text) {
  send_number(text.size());
  send_raw(text);
}

void Wire::send_list(const std::vector<std::string>& texts) {
  send_number(texts.size());
  for (const std::string& text : texts) send_text(text);
}

void Wire::receive(std::span<char> into) {
  while (!into.empty()) {
    const size_t count = channel_.receive_some(std::as_writable_bytes(into));
    if (count == 0) throw Disconnected();
    into = into.subspan(count);
  }
}

std::string Wire::receive_line() {
  constexpr size_t longest = 1000;
  std::string line;
  for (char letter = 0; line.size() < longest; line += letter) {
    receive({&letter, 1});
    if (letter == '\n') break;
  }
  return line;
}

uint64_t Wire::receive_number() {
  NumberBytes bytes{};
  receive(bytes);
  return std::bit_cast<uint64_t>(bytes);
}

std::string Wire::receive_text() {
  const uint64_t size = receive_number();
  if (size > limits::file_bytes)
    fail(ErrorCode::LimitExceeded, "a file is past the limit of {} GiB", limits::file_bytes >> 30);
  // It grows with what really arrives.
  constexpr uint64_t piece = 1 << 20;
  std::string text;
  while (text.size() < size) {
    const size_t done = text.size();
    text.resize(std::min(size, done + piece));
    receive(std::span(text).subspan(done));
  }
  return text;
}

std::vector<std::string> Wire::receive_list() {
  std::vector<std::string> texts;
  for (uint64_t left = receive_number(); left > 0; --left) texts.push_back(receive_text());
  return texts;
}

}  // namespace plumb::remote
