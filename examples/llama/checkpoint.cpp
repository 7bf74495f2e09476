#include "checkpoint.h"

#include <nlohmann/json.hpp>

#include <fstream>
#include <numbers>

namespace llama {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

[[noreturn]] void refuse(const fs::path& file, const std::string& why) {
    throw std::runtime_error(file.string() + ": " + why);
}

std::ifstream open(const fs::path& file) {
    std::ifstream stream(file, std::ios::binary);
    if (!fs::is_regular_file(file) || !stream) refuse(file, "there is no such file, or it cannot be read");
    return stream;
}

/// One object of config.json. A null counts as left out, as it does in `transformers`.
struct settings {
    fs::path file;
    json values;

    json get(const char* name, const json& usual) const {
        return values.contains(name) && !values[name].is_null() ? values[name] : usual;
    }
    [[noreturn]] void refuse_value(const char* name, const json& value, const std::string& rule) const {
        refuse(file, name + (" is " + (value.is_null() ? "missing" : value.dump())) + "; it must be " + rule);
    }
    int size(const char* name, int multiple = 1, const json& usual = {}) const {
        const json value = get(name, usual);
        if (value.is_number_integer() && value >= 1 && value <= 1 << 24 && value.get<int>() % multiple == 0)
            return value;
        refuse_value(name, value, "a multiple of " + std::to_string(multiple) + ", from that up to 2^24");
    }
    double number(const char* name, const json& usual = {}) const {
        const json value = get(name, usual);
        if (!value.is_number() || value <= 0) refuse_value(name, value, "a positive number");
        return value;
    }
    void expect(const char* name, const json& supported) const {
        if (get(name, supported) != supported) refuse_value(name, values[name], supported.dump() + " for this example");
    }
};

std::vector<double> rotary_frequencies(const settings& top, int head_dim) {
    const settings rope{top.file, top.get("rope_parameters", top.get("rope_scaling", json::object()))};
    const json type = rope.get("rope_type", rope.get("type", "default"));
    if (type != "default" && type != "llama3") rope.refuse_value("rope_type", type, R"("default" or "llama3")");
    const double theta = rope.number("rope_theta", top.get("rope_theta", 10000));
    std::vector<double> frequencies(head_dim / 2);
    for (int pair = 0; pair < head_dim / 2; ++pair) frequencies[pair] = std::pow(theta, -2.0 * pair / head_dim);
    if (type == "default") return frequencies;

    // Llama 3.1 slows down the pairs that turned only a few times in the original context, and blends those between.
    const double low = rope.number("low_freq_factor"), high = rope.number("high_freq_factor");
    const double factor = rope.number("factor"), context = rope.number("original_max_position_embeddings");
    if (high <= low) rope.refuse_value("high_freq_factor", high, "above low_freq_factor");
    for (double& frequency : frequencies) {
        const double turns = context * frequency / (2 * std::numbers::pi);
        frequency = std::lerp(frequency / factor, frequency, std::clamp((turns - low) / (high - low), 0.0, 1.0));
    }
    return frequencies;
}

template <class T>
std::vector<kittens::bf16> read_as(const fs::path& file, uint64_t offset, size_t count) {
    std::vector<T> stored(count);
    std::ifstream stream = open(file);
    stream.seekg(static_cast<std::streamoff>(offset));
    if (!stream.read(reinterpret_cast<char*>(stored.data()), count * sizeof(T))) refuse(file, "reading it failed");
    if constexpr (std::is_same_v<T, kittens::bf16>) {
        return stored;
    } else {
        std::vector<kittens::bf16> rounded(count);
        for (size_t i = 0; i < count; ++i) rounded[i] = kittens::bf16(static_cast<float>(stored[i]));
        return rounded;
    }
}

}  // namespace

config read_config(const fs::path& folder) {
    settings top{folder / "config.json", {}};
    try {
        top.values = json::parse(open(top.file));
    } catch (const json::exception& error) {
        refuse(top.file, error.what());
    }
    top.expect("model_type", "llama");
    top.expect("hidden_act", "silu");
    top.expect("attention_bias", false);
    top.expect("mlp_bias", false);
    top.expect("quantization_config", nullptr);

    config read{};
    read.layers = top.size("num_hidden_layers");
    read.hidden = top.size("hidden_size", 64);
    read.intermediate = top.size("intermediate_size", 64);
    read.heads = top.size("num_attention_heads");
    read.kv_heads = top.size("num_key_value_heads", 1, read.heads);
    read.head_dim = top.size("head_dim", 8, read.hidden / read.heads);
    read.vocabulary = top.size("vocab_size");
    read.max_positions = top.size("max_position_embeddings", 1, 2048);
    read.epsilon = static_cast<float>(top.number("rms_norm_eps", 1e-6));
    read.ties_embeddings = top.get("tie_word_embeddings", false) == true;
    read.frequencies = rotary_frequencies(top, read.head_dim);
    return read;
}

checkpoint::checkpoint(const fs::path& folder) : folder_(folder) {
    for (const fs::path& file : fs::directory_iterator(folder)) {
        if (file.extension() == ".safetensors") add_file(file);
    }
    if (entries_.empty()) refuse(folder, "it has no weights in files named *.safetensors");
}

void checkpoint::add_file(const fs::path& file) try {
    constexpr uint64_t longest_header = 100'000'000;  // the format's own limit
    std::ifstream stream = open(file);
    const uint64_t size = fs::file_size(file);
    const auto truncated = [&](const std::string& part) {
        refuse(file, "it is truncated: it has " + std::to_string(size) + " bytes, and ends before " + part + " does");
    };
    uint64_t header_bytes = 0;
    if (!stream.read(reinterpret_cast<char*>(&header_bytes), sizeof(header_bytes))) truncated("its header");
    if (header_bytes > longest_header) refuse(file, "it is not a safetensors file; it may be a Git LFS pointer");
    std::string text(header_bytes, ' ');
    if (!stream.read(text.data(), static_cast<std::streamsize>(header_bytes))) truncated("its header");

    const uint64_t start = sizeof(header_bytes) + header_bytes;
    const json header = json::parse(text);
    for (const auto& [name, fields] : header.items()) {
        if (name == "__metadata__") continue;
        const uint64_t begin = fields.at("data_offsets").at(0), end = fields.at("data_offsets").at(1);
        if (begin > end || end > size - start) truncated(name);
        const entry found{file, fields.at("dtype"), fields.at("shape"), start + begin, end - begin};
        const auto [earlier, is_new] = entries_.emplace(name, found);
        if (!is_new) refuse(file, name + " is also in " + earlier->second.file.string());
    }
} catch (const json::exception& error) {
    refuse(file, std::string("its header is damaged: ") + error.what());
}

std::vector<kittens::bf16> checkpoint::read(const std::string& name, const std::vector<int64_t>& shape) const {
    if (!entries_.contains(name)) refuse(folder_, "no safetensors file has " + name + "; is a shard missing?");
    const auto& [file, type, found, offset, bytes] = entries_.at(name);
    if (found != shape) {
        refuse(file, name + " is " + json(found).dump() + "; by config.json it must be " + json(shape).dump());
    }
    if (type != "BF16" && type != "F16" && type != "F32") {
        refuse(file, name + " is " + type + "; it must be BF16, F16 or F32");
    }
    size_t count = 1;
    for (const int64_t extent : shape) count *= extent;
    if (bytes != count * (type == "F32" ? 4 : 2)) refuse(file, "the size of " + name + " does not fit its shape");
    if (type == "F32") return read_as<float>(file, offset, count);
    return type == "F16" ? read_as<kittens::fp16>(file, offset, count) : read_as<kittens::bf16>(file, offset, count);
}

}  // namespace llama
