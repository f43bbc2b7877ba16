/* Pipelines for every API. Each has a schedule for GPUs and a plain one for the CPU, and uses exact
 * arithmetic, so that the two must agree in every byte. */
#ifndef HALIDE_TESTS_SHARED_GENERATORS_H
#define HALIDE_TESTS_SHARED_GENERATORS_H

#include <Halide.h>

namespace shared {

using namespace Halide;

/* One stage, for any strides. */
struct Brighten : Generator<Brighten> {
    Input<Buffer<uint8_t>> input{"input", 2};
    Output<Buffer<uint8_t>> output{"output", 2};

    void generate() {
        Var x, y, xi, yi;
        output(x, y) = input(x, y) * 3 + 1;
        input.dim(0).set_stride(Expr());
        output.dim(0).set_stride(Expr());
        if (get_target().has_gpu_feature())
            output.gpu_tile(x, y, xi, yi, 16, 4, TailStrategy::GuardWithIf);
    }
};

/* Three kernels' worth of stages, one of them in shared memory whose size depends on `reach`. */
struct Blur : Generator<Blur> {
    Input<Buffer<uint16_t>> input{"input", 2};
    Input<int32_t> reach{"reach", 1, 0, 64};
    Output<Buffer<uint16_t>> output{"output", 2};

    void generate() {
        Var x, y, xi, yi;
        Func wide, across, down;
        wide(x, y) = cast<uint32_t>(BoundaryConditions::repeat_edge(input)(x, y));
        across(x, y) = wide(x - 1, y) + 2 * wide(x, y) + wide(x + 1, y);
        down(x, y) = across(x, y - reach) + 2 * across(x, y) + across(x, y + reach);
        output(x, y) = cast<uint16_t>((down(x, y) + down(x + 1, y)) / 32);
        if (!get_target().has_gpu_feature())
            return;
        output.gpu_tile(x, y, xi, yi, 8, 8, TailStrategy::GuardWithIf);
        down.compute_root().gpu_tile(x, y, xi, yi, 8, 8);
        wide.compute_root().gpu_tile(x, y, xi, yi, 8, 8);
        if (get_target().has_feature(Target::CUDA) || get_target().has_feature(Target::OpenCL))
            across.compute_at(down, x).gpu_threads(x); /* WGSL's has a fixed size */
    }
};

/* Shared memory of a fixed size and two types, and a tuple for a result. */
struct Gradient : Generator<Gradient> {
    Input<Buffer<uint8_t>> input{"input", 2};
    Output<Func> output{"output", {Int(16), Float(32)}, 2};

    void generate() {
        Var x, y, xi, yi;
        Func staged;
        Expr pixel = BoundaryConditions::repeat_edge(input)(x, y);
        staged(x, y) = Tuple(cast<int32_t>(pixel), cast<float>(pixel) * 0.25f);
        output(x, y) = Tuple(cast<int16_t>(staged(x + 1, y)[0] - staged(x - 1, y)[0]),
                             staged(x, y + 1)[1] - staged(x, y - 1)[1]);
        if (!get_target().has_gpu_feature())
            return;
        output.gpu_tile(x, y, xi, yi, 8, 8);
        staged.compute_at(output, x).gpu_threads(x, y);
    }
};

/* Sums down the columns. Its stages run on the device, the host and the device, and the last is
 * updated in place on both. */
struct Scan : Generator<Scan> {
    Input<Buffer<int32_t>> input{"input", 2};
    Output<Buffer<int32_t>> output{"output", 2};

    void generate() {
        Var x, y, xi, yi;
        Func low, marked;
        RDom row(input.dim(1).min() + 1, input.dim(1).extent() - 1);
        low(x, y) = input(x, y) & 0xffff;
        marked(x, y) = low(x, y) + x;
        output(x, y) = marked(x, y) - y;
        output(x, row) += output(x, row - 1);
        output(x, y) = output(x, y) ^ 0x55;
        output(x, y) += 7;
        if (!get_target().has_gpu_feature())
            return;
        low.compute_root().gpu_tile(x, y, xi, yi, 8, 8, TailStrategy::GuardWithIf);
        marked.compute_root();
        output.gpu_tile(x, y, xi, yi, 8, 8, TailStrategy::GuardWithIf);
        output.update(0).gpu_tile(x, xi, 16, TailStrategy::GuardWithIf);
        output.update(1).unscheduled();
        output.update(2).gpu_tile(x, y, xi, yi, 8, 8, TailStrategy::GuardWithIf);
    }
};

/* Vectors of 16 bytes, which Halide loads and stores as aligned since it takes the base to be. */
struct Vectors : Generator<Vectors> {
    Input<Buffer<float>> input{"input", 1};
    Output<Buffer<float>> output{"output", 1};

    void generate() {
        Var x, lane, xi;
        output(x) = input(x) * 2 + 1;
        input.dim(0).set_min(0);
        output.dim(0).set_bounds(0, output.dim(0).extent() / 4 * 4);
        if (get_target().has_gpu_feature())
            output.split(x, x, lane, 4, TailStrategy::RoundUp)
                .vectorize(lane)
                .gpu_tile(x, xi, 16, TailStrategy::GuardWithIf);
    }
};

/* Scalars of every small size, in an order that needs padding. */
struct Scalars : Generator<Scalars> {
    Input<bool> negate{"negate"};
    Input<int16_t> i16{"i16"};
    Input<uint8_t> u8{"u8"};
    Input<float> f32{"f32"};
    Input<int8_t> i8{"i8"};
    Input<uint16_t> u16{"u16"};
    Input<uint32_t> u32{"u32"};
    Output<Buffer<int32_t>> output{"output", 1};

    void generate() {
        Var x, xi;
        Expr sum = cast<int32_t>(f32 * x) + cast<int32_t>((cast<uint32_t>(x) ^ u32) % 1001);
        for (const Expr &small : std::vector<Expr>{i16, u8, i8, u16})
            sum = sum * 3 + (x ^ cast<int32_t>(small));
        output(x) = select(negate != (x % 3 == 0), -sum, sum);
        if (get_target().has_gpu_feature())
            output.gpu_tile(x, xi, 16, TailStrategy::GuardWithIf);
    }
};

} // namespace shared

HALIDE_REGISTER_GENERATOR(shared::Brighten, brighten)
HALIDE_REGISTER_GENERATOR(shared::Blur, blur)
HALIDE_REGISTER_GENERATOR(shared::Gradient, gradient)
HALIDE_REGISTER_GENERATOR(shared::Scan, scan)
HALIDE_REGISTER_GENERATOR(shared::Vectors, vectors)
HALIDE_REGISTER_GENERATOR(shared::Scalars, scalars)

#endif
