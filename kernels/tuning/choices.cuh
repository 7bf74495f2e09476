// How the host calls choose among the compiled kernels, and how a tuning file words a choice.
#pragma once

#include <kittens/kernels/attn/prebuilt/candidate.cuh>
#include <kittens/kernels/gemm/prebuilt/candidate.cuh>

#include <optional>
#include <string>

namespace kittens::detail {

/// What the host call takes; null if the kind is not compiled in. A GEMM's kind may change to a more exact one.
const gemm_candidate* choose_candidate(gemm_problem& problem);
const attention_candidate* choose_candidate(const attention_problem& problem);

/// What the loaded file says for this problem.
std::optional<gemm_config> tuned_config(const gemm_problem& problem);
std::optional<attention_config> tuned_config(const attention_problem& problem);

inline constexpr const char* tuning_header = "kittens-tuning 1";

std::string tuning_line(const gemm_problem& problem, gemm_config config);
std::string tuning_line(const attention_problem& problem, attention_config config);

}  // namespace kittens::detail
