// The kernels that every family uses: those over ids and offsets, and the packing copy.
#pragma once

#include "generators/kernels/generator.hpp"

namespace segfold::gen {

struct IdGenerator : KernelGenerator<IdGenerator, parameters::OfIds> {
  Func join(Inputs& in) {
    const Expr count = in.ids.dim(0).extent();
    if (is(core::Stage::group_few)) {
      Schedule& how = schedule_for(1, 4);
      FewGroups groups = group_few(in.ids, count, in.segment, how.lanes().threads);
      how.group_few(groups);
      return groups.output;
    }
    IdMap map =
        is(core::Stage::offsets) ? offsets(in.ids, count, in.segment) : narrow(in.ids, in.segment);
    schedule_for(1, 4).ids(map);
    return map.output;
  }
};

struct CheckGenerator : KernelGenerator<CheckGenerator, parameters::Check> {
  Func join(Inputs& in) {
    InPlace kernel = check(
        {in.ids, in.ids.dim(0).extent(), in.least, in.most, in.sorted, in.is_unsigned, in.tag});
    schedule_for(1, 8).in_place(kernel);
    return kernel.output;
  }
};

struct IotaGenerator : KernelGenerator<IotaGenerator, parameters::Iota> {
  Func join(Inputs& in) {
    IdMap map = iota(in.first);
    schedule_for(1, 4).ids(map);
    return map.output;
  }
};

struct TailGenerator : KernelGenerator<TailGenerator, parameters::Tails> {
  Func join(Inputs& in) {
    const Chunks chunks{{in.begin, in.end}, in.begin.dim(0).extent(), in.positions, in.chunk};
    IdMap map = tail_ranges(chunks);
    schedule_for(1, 4).ids(map);
    return map.output;
  }
};

// Both sides take any strides, and the source any first index. A transposition's first two axes are
// those on which the result and the source have a stride of 1.
struct PackGenerator : KernelGenerator<PackGenerator, parameters::Pack> {
  Func join(Inputs& in) {
    Pack pack{.source = in.source};
    const auto& [a, b, c, d] = pack.axes;
    for (int axis = 0; axis < 4; ++axis) in.source.dim(axis).set_min(Expr());
    in.source.dim(0).set_stride(Expr());
    if (is(core::Stage::transpose)) {
      pack.turned(b, a, c, d) = in.source(a, b, c, d);
      pack.output(a, b, c, d) = pack.turned(b, a, c, d);
      in.source.dim(1).set_stride(1);
    } else {
      pack.output(a, b, c, d) = in.source(a, b, c, d);
      pack.output.output_buffer().dim(0).set_stride(Expr());
    }
    schedule_for(1, 4).pack(pack);
    return pack.output;
  }
};

}  // namespace segfold::gen
