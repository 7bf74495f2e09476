// Runs a Llama checkpoint on Kittens alone: prefill, then greedy decoding, each step one CUDA graph.
//
//     llama_gpu FOLDER --tokens 1,504,3575 --new-tokens 16
//     llama_gpu examples/llama/shapes/llama_3_8b --time 1024
#include "model.cuh"
#include "options.h"
#include "timing.cuh"

#include <fstream>

namespace llama {

void check_prompt(const config& sizes, const std::vector<int>& prompt, int batch, int new_tokens) {
    const auto refuse = [](auto... words) { check({status_code::invalid_argument, words...}); };
    for (const int id : prompt) {
        if (id >= 0 && id < sizes.vocabulary) continue;
        refuse("--tokens: an id is %d; it must be from 0 to %d", id, sizes.vocabulary - 1);
    }
    const size_t total = prompt.size() + new_tokens, rows = prompt.size() * batch;
    if (total > static_cast<size_t>(sizes.max_positions)) {
        refuse("the prompt and the new tokens are %zu; the model takes at most %d", total, sizes.max_positions);
    }
    if (rows > 1 << 20) refuse("the prompts of the batch have %zu tokens; this example takes at most 2^20", rows);
}

weight_source source_in(const std::string& folder) {
    return [files = checkpoint(folder)](const std::string& name, const std::vector<int64_t>& shape, bf16* to) {
        upload(to, files.read(name, shape));
    };
}

void run(const options& asked) {
    const config sizes = read_config(asked.folder);
    const bool is_timed = asked.timed_context > 0;
    const std::vector<int> prompt = is_timed ? std::vector<int>(asked.timed_context) : asked.prompt;
    const int length = static_cast<int>(prompt.size()), new_tokens = is_timed ? 1 + timed_steps : asked.new_tokens;
    check_prompt(sizes, prompt, asked.batch, new_tokens);

    const weights model(sizes, asked.weights, is_timed ? fill_randomly : source_in(asked.folder));
    const sequences state(sizes, asked.batch, prompt, length + new_tokens);
    step whole_prompt(sizes, model, state, length), one_token(sizes, model, state, 1);
    const auto prefill = record([&](cudaStream_t stream) { whole_prompt.enqueue(stream); });
    const auto decode = record([&](cudaStream_t stream) { one_token.enqueue(stream); });

    std::ofstream file;
    if (!asked.logits_file.empty()) file.open(asked.logits_file, std::ios::binary);
    const auto save_logits = [&](const step& done) {
        if (asked.logits_file.empty()) return;
        const std::vector<float> logits = download(done.logits.data, size_t{1} * asked.batch * sizes.vocabulary);
        file.write(reinterpret_cast<const char*>(logits.data()), static_cast<std::streamsize>(4 * logits.size()));
        if (!file.flush()) throw std::runtime_error("--logits: " + asked.logits_file + " cannot be written");
    };

    prefill();
    save_logits(whole_prompt);
    if (is_timed) return time_decoding(sizes, model, asked.batch, length, decode);
    for (int count = 1; count < new_tokens; ++count) {
        decode();
        save_logits(one_token);
    }
    const std::vector<int> ids = download(state.text.data + length, new_tokens);
    for (int i = 0; i < new_tokens; ++i) printf(i + 1 < new_tokens ? "%d," : "%d\n", ids[i]);
}

}  // namespace llama

int main(int argc, char** argv) try {
    llama::run(llama::read_options(argc, argv));
} catch (const std::exception& error) {
    fprintf(stderr, "failed: %s\n", error.what());
    return 1;
}
