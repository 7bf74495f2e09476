// The compiled backward kernels. Each type has a source file, so that they build in parallel.
#pragma once

#include <kittens/kernels/attn/backward/launch.cuh>

namespace kittens::kernels {

template <class T>
status start_prebuilt_backward(const backward_problem& problem, const call_options& options) {
    const int dim = std::max(problem.dim, problem.value_dim);
    if (problem.changes_scores()) {
        if (dim <= 64) return launch_backward<64, T>(problem, options, problem.scores);
        if (dim <= 128) return launch_backward<128, T>(problem, options, problem.scores);
        return launch_backward<256, T>(problem, options, problem.scores);
    }
    if (dim <= 64) return launch_backward<64, T>(problem, options, plain_attention{});
    if (dim <= 128) return launch_backward<128, T>(problem, options, plain_attention{});
    if (dim <= 192) return launch_backward<192, T>(problem, options, plain_attention{});
    return launch_backward<256, T>(problem, options, plain_attention{});
}

extern template status start_prebuilt_backward<fp16>(const backward_problem&, const call_options&);

}  // namespace kittens::kernels
