// The parameters, configurations and reference of attention's backward pass.
#include <kittens/kernels/attn/backward/host/plan.cuh>
#include <tools/profiler/device/device.cuh>
#include <tools/profiler/shipped/families.cuh>
#include <tools/profiler/shipped/variants.cuh>

#include <cmath>

namespace kittens::profiler::detail {
namespace {

/// The output and the LSE are random too, of about the size that a forward pass gives. The gradients' formulas hold for
/// any values, and this way a sampled element costs one row or one column of scores.
class backward_data {
public:
    const dtype type;
    const int dim, value_dim;

    explicit backward_data(plan& to)
        : type(dtype_named(to.text("dtype"))),
          dim(static_cast<int>(to.number("dim"))),
          value_dim(static_cast<int>(to.number("value_dim"))),
          causal_(to.text("mask") == "causal"),
          deterministic_(to.text("mode") == "deterministic"),
          queries_(to.number("queries")),
          keys_(to.number("keys")),
          group_(to.number("heads") / to.number("kv_heads")) {
        const int64_t batch = to.number("batch"), heads = to.number("heads"), kv_heads = to.number("kv_heads");
        if (heads % kv_heads != 0) {
            throw usage_error("kv_heads: it is " + to.text("kv_heads") + "; it must divide heads, " + to.text("heads"));
        }
        q_ = to.input(type, {batch, queries_, heads, dim}), k_ = to.input(type, {batch, keys_, kv_heads, dim});
        v_ = to.input(type, {batch, keys_, kv_heads, value_dim});
        o_ = to.input(type, {batch, queries_, heads, value_dim}, {0, 0.1f});
        dout_ = to.input(type, {batch, queries_, heads, value_dim});
        lse_ = to.input(dtype::fp32, {batch, heads, queries_}, {std::log(static_cast<float>(keys_)) + 0.5f, 0.1f});
        const auto output = [&, inputs = *this](gradient which, const indices& extents, int64_t terms) {
            const auto samples = static_cast<int>(clamp((1 << 22) / (terms * dim), 4, 128));
            return to.output(
                type, extents, [=](const indices& at) { return inputs.expected(which, at); }, samples);
        };
        dq_ = output(gradient::q, {batch, queries_, heads, dim}, keys_);
        dk_ = output(gradient::k, {batch, keys_, kv_heads, dim}, queries_ * group_);
        dv_ = output(gradient::v, {batch, keys_, kv_heads, value_dim}, queries_ * group_);

        const double diagonal = static_cast<double>(std::min(queries_, keys_));
        const double pairs = causal_ ? diagonal * (keys_ - (diagonal - 1) / 2) : 1.0 * queries_ * keys_;
        to.flops = 2 * pairs * batch * heads * (3 * dim + 2 * value_dim);
    }

    kernels::backward_problem problem(call which) const {
        kernels::backward_problem checked;
        check(kernels::check_backward(forward(which), gradients(which), {which.stream}, true, checked));
        return checked;
    }

    call_options options(call which) {
        size_t bytes = 0;
        check(attention_backward_workspace(forward(which), gradients(which), bytes));
        if (workspace_ == nullptr) workspace_ = device::allocate(static_cast<int64_t>(bytes));
        return {.stream = which.stream, .workspace = workspace_.get(), .workspace_bytes = bytes};
    }

private:
    enum class gradient { q, k, v };

    attention_arguments forward(call which) const {
        return {q_[which], k_[which], v_[which], o_[which], lse_[which], causal_};
    }
    attention_gradients gradients(call which) const {
        return {dout_[which], dq_[which], dk_[which], dv_[which], {}, deterministic_};
    }

    /// What one query and one key add to a column of the gradient.
    double term(gradient which, int64_t batch, int64_t query, int64_t head, int64_t key, int64_t col) const {
        if (causal_ && key > query + keys_ - queries_) return 0;
        const int64_t kv_head = head / group_;
        double score = 0, dp_less_delta = 0;
        for (int i = 0; i < dim; ++i) score += q_.at({batch, query, head, i}) * k_.at({batch, key, kv_head, i});
        const double p = std::exp(score / std::sqrt(dim) - lse_.at({batch, head, query}));
        if (which == gradient::v) return p * dout_.at({batch, query, head, col});
        for (int i = 0; i < value_dim; ++i) {
            dp_less_delta +=
                dout_.at({batch, query, head, i}) * (v_.at({batch, key, kv_head, i}) - o_.at({batch, query, head, i}));
        }
        const double other =
            which == gradient::q ? k_.at({batch, key, kv_head, col}) : q_.at({batch, query, head, col});
        return p * dp_less_delta * other / std::sqrt(dim);
    }

    /// P and dS round to the type, and those errors cancel like a random walk, so the bound is several of its
    /// deviations.
    expectation expected(gradient which, const indices& at) const {
        double sum = 0, squares = 0;
        const int64_t terms = which == gradient::q ? keys_ : queries_ * group_;
        for (int64_t index = 0; index < terms; ++index) {
            const double one = which == gradient::q
                                   ? term(which, at[0], at[1], at[2], index, at[3])
                                   : term(which, at[0], index / group_, at[2] * group_ + index % group_, at[1], at[3]);
            sum += one, squares += one * one;
        }
        const double subnormals = type == dtype::fp16 ? 0x1p-22 * std::sqrt(static_cast<double>(terms)) : 0;
        return {sum, (roundoff_of(type) + 0x1p-14) * (5 * std::sqrt(squares) + std::abs(sum)) + subnormals};
    }

    bool causal_, deterministic_;
    int64_t queries_, keys_, group_;
    array q_, k_, v_, o_, dout_, lse_, dq_, dk_, dv_;
    std::shared_ptr<std::byte> workspace_;
};

variant backward_variant(const std::shared_ptr<backward_data>& data, attention_backward_config config) {
    using namespace kernels;
    const settings configuration = named_settings(attention_backward_tuning(), config);
    if (const char* reason = why_invalid_backward(data->type, config)) return {configuration, reason};
    if (config.head_dim < data->dim || config.value_dim < data->value_dim) {
        return {configuration, "tile_dim and tile_value_dim must be at least dim and value_dim"};
    }
    const auto start = [=](call which, const launchable<backward_parameters>& kernel) {
        return start_registered(data->problem(which), data->options(which), kernel, config);
    };
    const backward_key key = backward_key_of(data->type, false, config);
    const backward_key usual = backward_key_of(data->type, false, {config.head_dim, config.value_dim});
    const bool is_snug = config.head_dim < data->dim + 64 && config.value_dim < data->value_dim + 64;
    variant made = shipped_variant(configuration, backward_kernels(), key, false, start);
    made.searched = is_snug && (key == usual || (config.splits == 0 && config.dout_stages > 1));
    return made;
}

void describe_backward(plan& to) {
    using namespace kernels;
    for (const auto& [name, like] : {std::pair{"keys", "queries"}, {"kv_heads", "heads"}, {"value_dim", "dim"}}) {
        if (to.text(name) == "0") to.values[name] = to.text(like);
    }
    const auto data = std::make_shared<backward_data>(to);
    const auto dims_from = [](int64_t least) {
        std::vector<int> dims;
        std::ranges::copy_if(backward_dims, std::back_inserter(dims), [&](int dim) { return dim >= least; });
        return dims;
    };
    const std::vector<int> usual[] = {
        dims_from(data->dim), dims_from(data->value_dim), {64, 128}, {2, 3}, {1, 2, 3}, {1, 2}, {0, 1, 2, 3, 4, 8}};
    std::vector<std::vector<int>> configs{{}};
    for (const tuning_field& field : attention_backward_tuning().config) {
        std::vector<std::vector<int>> longer;
        for (const std::vector<int>& start : configs) {
            for (const int value : to.values_of(field.name, usual[start.size()]))
                longer.emplace_back(start).push_back(value);
        }
        configs = std::move(longer);
    }
    for (const std::vector<int>& values : configs) {
        to.variants.push_back(backward_variant(data, config_from<attention_backward_config>(values)));
    }
    to.choose = [data] { return named_settings(attention_backward_tuning(), choose_config(data->problem({}))); };
    if (to.text("mode") == "deterministic") return;  // which obeys no tuning file
    to.tuning_line = [data](const settings& all) {
        return tuning_text(attention_backward_tuning(), tuning_line_of(data->problem({})), all);
    };
}

}  // namespace

operation_family attention_backward_family() {
    return {"attn_backward",
            "dq, dk and dv of attention",
            {{"batch", "Sequences", "4"},
             {"queries", "In each sequence", "4096", {}, 1, true},
             {"keys", "In each sequence; 0 for as many as queries", "0", {}, 0},
             {"heads", "Of q", "16"},
             {"kv_heads", "Of k and v; 0 for as many as q's", "0", {}, 0},
             {"dim", "The head dimension of q and k", "128"},
             {"value_dim", "That of v; 0 for the same", "0", {}, 0},
             {"mask", "Which keys a query sees", "full", {"full", "causal"}},
             {"dtype", "The type of all the tensors", "bf16", {"bf16", "fp16"}},
             {"mode", "How dq is added up", "fast", {"fast", "deterministic"}}},
            setting_names(kernels::attention_backward_tuning()),
            {},
            describe_backward};
}

}  // namespace kittens::profiler::detail
