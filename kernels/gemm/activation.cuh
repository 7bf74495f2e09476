// The functions that a GEMM can apply to its result.
#pragma once

namespace kittens {

enum class activation {
    none = 0,
    gelu = 1,  ///< the tanh form
    silu = 2,
    /// silu(gate) * up, where b's rows alternate between 128 of gate and 128 of up, unless `gate_then_up`. d has N / 2
    /// columns.
    swiglu = 3,
};

}  // namespace kittens
