// How a tuning file words a choice of configuration, and how a host call looks its own up.
#pragma once

#include <kittens/host/status.cuh>

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace kittens::kernels {

/// One `name=value` of a line.
struct tuning_field {
    const char* name;
    /// The words for the values from 0 on. Without any, the value is a number that is not negative.
    std::span<const char* const> words = {};
    /// For a field that earlier versions of the file lack.
    std::optional<int> if_absent = {};
};

/// The values of a format's fields, in order.
struct tuning_line {
    std::vector<int> kind, shape, config = {};
};

/// One kernel's lines, each of which is "operation kind : shape : configuration".
struct tuning_format {
    const char* operation;
    std::vector<tuning_field> kind, shape, config;
    /// Why no kernel can obey the line, or null.
    const char* (*why_invalid)(const tuning_line&);
    /// Puts the line's kernel in its registry.
    status (*prepare)(const tuning_line&);
};

const tuning_format& gemm_tuning();
const tuning_format& four_bit_tuning();
const tuning_format& attention_tuning();
const tuning_format& attention_backward_tuning();
const tuning_format& mla_tuning();
const tuning_format& quantize_tuning();

inline constexpr const char* tuning_header = "kittens-tuning 2";

std::string to_text(const tuning_format& format, const tuning_line& line);

/// Whether a file is loaded. Most calls stop at this.
bool has_tuning();
/// The loaded file's configuration for the line's kind and shape.
std::optional<std::vector<int>> tuned_values(const tuning_format& format, const tuning_line& line);

}  // namespace kittens::kernels
