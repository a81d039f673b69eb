#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plumb/tensor.h"
#include "tools/verify/diagnosis/gap.h"

namespace plumb {

/// A tensor from another runtime.
struct Dump {
  std::string label;               ///< Its file's name, or its key in an archive.
  std::vector<std::string> names;  ///< What it may be called in the model, the likeliest first.
  std::optional<int64_t> number;   ///< From a name such as "output_2".
  Tensor tensor;                   ///< The bytes, if it is raw.
  bool is_raw = false;
  bool has_shape = true;
  double slack = 0;  ///< Half the last decimal of a text file.

  /// The values that it may hold for such a tensor, the likeliest first. Only a raw file has several readings, by
  /// element type.
  std::vector<Values> readings(int64_t size, DType dtype) const;
};

struct Dumps {
  std::vector<Dump> tensors;
  /// The names of a folder's files that may be tensors in a form that Plumb does not read.
  std::vector<std::string> unread;
  std::string name;  ///< Of the runner, in a file that has several.
};

/// Reads a `.npz`, one file, or a folder of `.npy`, `.npz`, `.pb`, `.raw`, `.bin` and text files.
/// Polygraphy's JSON gives a set for each runner, and all else gives one.
std::vector<Dumps> read_dumps(const std::string& path);

}  // namespace plumb
