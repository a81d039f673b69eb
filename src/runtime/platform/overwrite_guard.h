#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>

namespace plumb {

/// While one lives, `AtomicFile` refuses to replace a file that this thread has opened for reading, under any name.
/// The rule lies below all readers and writers, because many files are named only by other files: external weights, a
/// list's samples. A guard within another shares the outer one's files.
class OverwriteGuard {
 public:
  OverwriteGuard() {
    if (current_ == nullptr) current_ = this;
  }
  OverwriteGuard(const OverwriteGuard&) = delete;
  OverwriteGuard& operator=(const OverwriteGuard&) = delete;
  ~OverwriteGuard() {
    if (current_ == this) current_ = nullptr;
  }

  /// For a file that is read later, or by another library. Without a guard, these two do nothing.
  static void protect(const std::string& path);
  /// Throws if `path` is a protected file.
  static void check_writable(const std::string& path);

  /// Lifts the rule while it lives, for a cache that Plumb reads in order to add to it.
  class Exemption {
   public:
    Exemption() : lifted_(std::exchange(current_, nullptr)) {}
    Exemption(const Exemption&) = delete;
    Exemption& operator=(const Exemption&) = delete;
    ~Exemption() { current_ = lifted_; }

   private:
    OverwriteGuard* lifted_;
  };

 private:
  using FileId = std::pair<uint64_t, uint64_t>;

  static inline thread_local OverwriteGuard* current_ = nullptr;
  std::set<FileId> files_;
};

}  // namespace plumb
