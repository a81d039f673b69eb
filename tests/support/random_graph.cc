#include "support/random_graph.h"

#include "support/random_graph/maker.h"

namespace plumb::test {

RandomCase random_case(uint64_t seed, const RandomGraphOptions& options) {
  using enum GraphFamily;
  Maker make(seed, options);
  const GraphFamily kind = options.family != Any ? options.family : make.pick({Images, Images, Sequences, Tensors});
  const Family family = kind == Images ? image_family() : kind == Sequences ? sequence_family() : tensor_family();
  ValueId x = make.share(family.start(make));
  for (int64_t left = make.between(1, options.blocks); left > 0; --left) {
    const ValueId before = x;
    x = make.conditioned(family.block(make, x));
    if (make.shape(x) == make.shape(before) && make.one_in(4)) {
      x = make.conditioned(make.binary(BinaryKind::Add, x, before));
    }
    make.share(x);
  }
  make.add_output(make.one_in(2) ? make.conditioned(family.end(make, x)) : x);
  return make.finish();
}

}  // namespace plumb::test
