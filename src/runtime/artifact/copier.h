#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/check.h"

namespace plumb::artifact {

inline std::string_view view(const flatbuffers::String* text) { return {text->c_str(), text->size()}; }

[[noreturn]] inline void fail_as_unknown(const std::string& what) {
  fail(ErrorCode::Unsupported, "{} is unknown to this version of Plumb; update Plumb, or compile the model again",
       what);
}

/// Copies strings and vectors out of a section. Many tables may point at one long vector, so the total is bounded.
class Copier {
 public:
  explicit Copier(size_t section_bytes) : left_(uint64_t{section_bytes} * most_copies) {}

  std::string operator()(const flatbuffers::String* text) {
    spend(text->size());
    return std::string(view(text));
  }

  template <class T>
  std::vector<T> operator()(const flatbuffers::Vector<T>* numbers) {
    if (numbers == nullptr || numbers->size() == 0) return {};
    spend(numbers->size() * sizeof(T));
    std::vector<T> copy(numbers->size());
    // The verifier does not check that 64-bit elements are aligned.
    std::memcpy(copy.data(), numbers->Data(), copy.size() * sizeof(T));
    return copy;
  }

  void spend(uint64_t bytes) {
    require(bytes <= left_, "the file is damaged: its graph section refers to the same data too often");
    left_ -= bytes;
  }

 private:
  static constexpr uint64_t most_copies = 4;
  uint64_t left_;
};

}  // namespace plumb::artifact
