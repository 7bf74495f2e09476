// A call of append_to_cache with its tensors on the device, and its reference.
#pragma once

#include <kittens/kernels/append/append.cuh>
#include <tests/kernels/call.cuh>

#include <deque>
#include <random>

namespace kittens::test {

struct append_case {
    struct sequence {
        int new_tokens, all_tokens;
    };
    std::vector<sequence> sequences = {{3, 3}, {3, 40}};
    bool packed = false;
    int heads = 4, kv_heads = 2, dim = 64;
    int value_dim = dim;  // 0 for a latent cache
    int page_size = 16;
    dtype type = dtype::bf16, cache = type, q_out = dtype::none, angles = dtype::fp32;
    int rotated = dim, first = 0;
    bool interleaved = false, own_positions = false;
    layout tokens = {};
    uint64_t seed = 1;
};

class append_call final : public kernel_call {
public:
    append_arguments arguments;

    explicit append_call(append_case described) : size_(std::move(described)), batch_(std::ssize(size_.sequences)) {
        const int width = ceil_div(most_keys, size_.page_size), pages = batch_ * width;
        std::vector<int> lengths;
        for (const auto [new_tokens, all_tokens] : size_.sequences) {
            starts_.push_back(starts_.back() + new_tokens), lengths.push_back(all_tokens);
        }
        pages_.resize(pages);
        std::iota(pages_.begin(), pages_.end(), 0);
        std::shuffle(pages_.begin(), pages_.end(), std::minstd_rand(size_.seed));
        arguments.page_table = table(pages_, {batch_, width}), arguments.seq_lens = table(lengths, {batch_});
        if (size_.packed) arguments.cu_seqlens = table(starts_, {batch_ + 1});
        add_rotary();

        add(k_, size_.kv_heads, size_.dim, size_.cache, pages, arguments.k, arguments.k_cache, arguments.k_descale);
        if (size_.value_dim > 0) {
            add(v_, size_.kv_heads, size_.value_dim, size_.cache, pages, arguments.v, arguments.v_cache,
                arguments.v_descale);
        }
        if (size_.heads > 0)
            add(q_, size_.heads, size_.dim, size_.q_out, 0, arguments.q, arguments.q_out, arguments.q_descale);
    }

    status start(const call_options& options) const override { return append_to_cache(arguments, options); }
    std::vector<device_tensor*> inputs() override { return pointers_to(inputs_); }
    std::vector<device_tensor*> outputs() override { return pointers_to(outputs_); }

    testing::AssertionResult is_right() const override {
        comparison result;
        compare("k_cache", k_, size_.rotated, true, result);
        if (v_.target != nullptr) compare("v_cache", v_, 0, true, result);
        if (q_.target != nullptr) compare("q", q_, size_.rotated, false, result);
        return agrees(result);
    }

private:
    static constexpr int most_keys = 200;

    struct moved {
        host_tensor source, descale;
        const device_tensor* target = nullptr;
    };

    static std::vector<device_tensor*> pointers_to(std::deque<device_tensor>& all) {
        std::vector<device_tensor*> pointers;
        pointers.reserve(all.size());
        for (device_tensor& one : all) pointers.push_back(&one);
        return pointers;
    }

    shape token_shape(const shape& rest) const {
        shape extents = size_.packed ? shape{starts_.back()} : shape{batch_, size_.sequences[0].new_tokens};
        extents.insert(extents.end(), rest.begin(), rest.end());
        return extents;
    }

    tensor table(const std::vector<int>& values, const shape& extents) {
        device_tensor& stored = inputs_.emplace_back(dtype::int32, extents);
        memory::copy(stored.view().data, values.data(), values.size() * sizeof(int));
        return stored.view();
    }

    void add_rotary() {
        if (size_.rotated == 0) return;
        cos_ = sin_ = host_tensor(size_.angles, {most_keys, size_.rotated / 2});
        for (int position = 0; position < most_keys; ++position) {
            for (int pair = 0; pair < size_.rotated / 2; ++pair) {
                const float angle = position * std::pow(100.0f, -2.0f * pair / size_.rotated);
                *cos_.at({position, pair}) = rounded(size_.angles, std::cos(angle));
                *sin_.at({position, pair}) = rounded(size_.angles, std::sin(angle));
            }
        }
        arguments.rotary.cos = inputs_.emplace_back(cos_).view();
        arguments.rotary.sin = inputs_.emplace_back(sin_, layout{.padding = 3}).view();
        arguments.rotary.interleaved = size_.interleaved, arguments.rotary.first = size_.first;
        if (!size_.own_positions) return;
        for (int token = 0; token < starts_.back(); ++token) positions_.push_back(token * 37 % most_keys);
        arguments.rotary.positions = table(positions_, token_shape({}));
    }

    /// With no `pages` the target is like the source, and with no `type` it is the source.
    void add(moved& one, int heads, int dim, dtype type, int pages, tensor& source, tensor& target, tensor& descale) {
        one.source = normal_tensor(size_.type, token_shape({heads, dim}), size_.seed + inputs_.size());
        one.target = &inputs_.emplace_back(one.source, size_.tokens);
        source = one.target->view();
        if (type == dtype::none) return;
        const shape extents = pages > 0 ? shape{pages, size_.page_size, heads, dim} : one.source.extents;
        one.target = &outputs_.emplace_back(type, extents, layout{.row_multiple = 16});
        target = one.target->view();
        if (type != dtype::e4m3) return;
        one.descale = normal_tensor(dtype::fp32, {batch_, size_.kv_heads}, size_.seed + inputs_.size(), 0.02f, 0.002f);
        descale = inputs_.emplace_back(one.descale).view();
    }

    double rotated_element(const float* head, int col, int rotated, int position) const {
        const int index = col - size_.first, half = rotated / 2;
        if (index < 0 || index >= rotated) return head[col];
        const bool is_second = size_.interleaved ? index % 2 == 1 : index >= half;
        const int pair = size_.interleaved ? index / 2 : index % half, gap = size_.interleaved ? 1 : half;
        const double partner = is_second ? head[col - gap] : -head[col + gap];
        return double{head[col]} * *cos_.at({position, pair}) + partner * *sin_.at({position, pair});
    }

    void compare(const char* name, const moved& one, int rotated, bool is_paged, comparison& result) const {
        host_tensor actual = one.target->download();
        const int64_t dim = actual.extents.back(), heads = actual.extents[actual.extents.size() - 2];
        const bool is_fp8 = actual.type == dtype::e4m3;
        for (int batch = 0; batch < batch_; ++batch) {
            for (int token = starts_[batch]; token < starts_[batch + 1]; ++token) {
                const int key = size_.sequences[batch].all_tokens - (starts_[batch + 1] - token);
                if (key < 0 && is_paged) continue;
                const int position = size_.own_positions ? positions_[token] : std::max(key, 0);
                const size_t entry = pages_.size() / batch_ * batch + std::max(key, 0) / size_.page_size;
                const int64_t row = is_paged ? pages_[entry] * size_.page_size + key % size_.page_size : token;
                for (int64_t flat = 0; flat < heads * dim; ++flat) {
                    const int64_t head = flat / dim;
                    double value = rotated_element(&one.source.values[(token * heads + head) * dim], flat % dim,
                                                   rotated, position);
                    if (is_fp8) value /= *one.descale.at({batch, head * size_.kv_heads / heads});
                    float& stored = actual.values[row * heads * dim + flat];
                    const double bound = std::abs(value) * unit_roundoff(actual.type) + (is_fp8 ? 0x1p-10 : 1e-6);
                    result.add(name, {token, head, flat % dim}, stored, {value, bound});
                    stored = std::nanf("");
                }
            }
        }
        const auto is_nan = [](float value) { return std::isnan(value); };
        EXPECT_TRUE(std::all_of(actual.values.begin(), actual.values.end(), is_nan))
            << name << ": other slots were written";
    }

    append_case size_;
    int batch_;
    std::vector<int> starts_ = {0}, pages_, positions_;
    host_tensor cos_, sin_;
    moved q_, k_, v_;
    std::deque<device_tensor> inputs_, outputs_;
};

}  // namespace kittens::test
