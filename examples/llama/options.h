// The command line.
#pragma once

#include <string>
#include <vector>

namespace llama {

struct options {
    std::string folder, weights = "bf16", logits_file;
    std::vector<int> prompt;
    int new_tokens = 16, batch = 1;
    /// If not 0, the length of a made-up prompt after which decoding is timed, with random weights.
    int timed_context = 0;
};

/// Ends the program after printing the help or an error.
options read_options(int argc, char** argv);

}  // namespace llama
