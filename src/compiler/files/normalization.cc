#include "compiler/files/normalization.h"

#include "runtime/core/check.h"
#include "runtime/core/dtype.h"

namespace plumb {

bool needs_normalization(const TensorInfo& input) {
  return is_float(input.dtype) || (input.quantization && size_of(input.dtype) > 1);
}

void refuse_missing_normalization() {
  fail(ErrorCode::InvalidArgument,
       "a picture's pixels run from 0 to 255, and the model does not say what range it was trained on. Add --mean or "
       "--std; the usual choices are\n"
       "  --std 255                                                0 to 1\n"
       "  --mean 127.5 --std 127.5                                 -1 to 1\n"
       "  --mean 123.675,116.28,103.53 --std 58.395,57.12,57.375   ImageNet, as in torchvision\n"
       "  --bgr --mean 104,117,123                                 Caffe\n"
       "  --std 1                                                  0 to 255, unchanged");
}

}  // namespace plumb
