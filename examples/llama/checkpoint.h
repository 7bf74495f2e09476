// A checkpoint as `transformers` saves it: config.json, and one or more safetensors files.
// Whatever is wrong with one is a std::runtime_error that names the file.
#pragma once

#include <kittens/base/types.cuh>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace llama {

struct config {
    int layers, hidden, intermediate, heads, kv_heads, head_dim, vocabulary, max_positions;
    float epsilon;
    bool ties_embeddings;
    /// Each rotary pair's angle for one position, in radians.
    std::vector<double> frequencies;
};

config read_config(const std::filesystem::path& folder);

class checkpoint {
public:
    /// Reads every file's header, so a truncated file is refused before any weight is loaded.
    explicit checkpoint(const std::filesystem::path& folder);

    /// A weight of that shape, rounded to BF16.
    std::vector<kittens::bf16> read(const std::string& name, const std::vector<int64_t>& shape) const;

private:
    struct entry {
        std::filesystem::path file;
        std::string type;
        std::vector<int64_t> shape;
        uint64_t offset, bytes;
    };
    void add_file(const std::filesystem::path& file);

    std::filesystem::path folder_;
    std::map<std::string, entry> entries_;
};

}  // namespace llama
