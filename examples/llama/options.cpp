#include "options.h"

#include <CLI/CLI.hpp>

llama::options llama::read_options(int argc, char** argv) {
    options read;
    CLI::App app("Greedy decoding with a Llama checkpoint. It prints the ids of the new tokens.");
    app.option_defaults()->always_capture_default();
    app.add_option("folder", read.folder, "Has config.json and *.safetensors")
        ->required()
        ->check(CLI::ExistingDirectory);
    app.add_option("--new-tokens", read.new_tokens, "How many to generate")->check(CLI::Range(1, 1 << 20));
    app.add_option("--batch", read.batch, "Copies of the prompt")->check(CLI::Range(1, 4096));
    app.add_option("--weights", read.weights, "What the layers' weights are rounded to")
        ->check(CLI::IsMember({"bf16", "fp8", "int4"}));
    app.add_option("--logits", read.logits_file, "A file for each step's logits, as raw FP32");
    CLI::App& input = *app.add_option_group("input")->require_option(1);
    input.add_option("--tokens", read.prompt, "The prompt's ids, separated by commas")->delimiter(',');
    input.add_option("--time", read.timed_context, "Time decoding after this many tokens, with random weights")
        ->check(CLI::Range(1, 1 << 20));
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        exit(app.exit(error));
    }
    return read;
}
