// The shapes of well-known models, on one GPU.
#include <tools/profiler/shipped/families.cuh>

namespace kittens::profiler::detail {
namespace {

preset rows_of(const char* name, const std::vector<const char*>& columns, const std::vector<std::vector<int>>& rows) {
    preset made{name, {}};
    for (const std::vector<int>& numbers : rows) {
        shape& values = made.shapes.emplace_back();
        for (size_t index = 0; index < columns.size(); ++index) values[columns[index]] = std::to_string(numbers[index]);
    }
    return made;
}

}  // namespace

std::vector<preset> gemm_presets() {
    // A layer's QKV, output, gate and up, and down projections; DeepSeek's attention has more.
    return {rows_of("llama3-8b", {"n", "k"}, {{6144, 4096}, {4096, 4096}, {28672, 4096}, {4096, 14336}}),
            rows_of("llama3-70b", {"n", "k"}, {{10240, 8192}, {8192, 8192}, {57344, 8192}, {8192, 28672}}),
            rows_of("deepseek-v3", {"n", "k"},
                    {{2112, 7168}, {24576, 1536}, {32768, 512}, {7168, 16384}, {4096, 7168}, {7168, 2048}})};
}

std::vector<preset> attention_presets() {
    const std::vector<const char*> columns{"heads", "kv_heads", "dim", "value_dim"};
    return {rows_of("llama3-8b", columns, {{32, 8, 128, 128}}), rows_of("llama3-70b", columns, {{64, 8, 128, 128}}),
            rows_of("deepseek-v3", columns, {{128, 128, 192, 128}})};
}

}  // namespace kittens::profiler::detail
