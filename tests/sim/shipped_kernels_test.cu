// The shipped kernels on the simulator: no report and the same bits under any seed, and soon enough to be of use.
#include <tests/faults/races/scene.cuh>
#include <tests/sim/settings.cuh>
#include <tests/sim/shipped_calls.cuh>
#include <tests/sim/stopwatch.cuh>

namespace kittens::test {
namespace {

struct problem {
    const char* name;
    int sms;  // few, so that rings wrap and tiles follow each other, or enough for work to be split
    shipped_call (*make)(tensor_set&);
};

void PrintTo(const problem& each, std::ostream* stream) { *stream << each.name; }

/// Stands for the caller's last kernel, which writes all of the problem's tensors and lets the next launch start early.
status rewrite(tensor_set& all) {
    return faults::run<faults::nothing, warps<1>>(1, [arrays = &all.arrays()](faults::nothing&) {
        allow_dependent_launch();
        for (tensor_set::array& each : *arrays) {
            if (faults::my_thread() > 0 || each.is_constant) continue;
            detail::sim::before_plain_access(each.bytes.data(), each.bytes.size(), true);
        }
    });
}

template <gemm_problem Size>
shipped_call plain_gemm(tensor_set& all) {
    return calling(all, Size.make(all));
}

template <attention_problem Size>
shipped_call dense_attention(tensor_set& all) {
    return calling(all, Size.dense(all));
}

template <attention_problem Size, int PageSize, dtype Cache = Size.type>
shipped_call paged_attention(tensor_set& all) {
    return calling(all, Size.paged(all, PageSize, Cache));
}

template <attention_problem Size, int PageSize, dtype Cache = Size.type>
shipped_call latent_attention(tensor_set& all) {
    return calling(all, Size.latent(all, PageSize, Cache));
}

/// Every fifth entry is unused.
shipped_call sparse_latent_attention(tensor_set& all) {
    attention_arguments call = attention_problem{1, 96, 576, 3, 1, dtype::fp16}.latent(all, 16, dtype::fp16);
    std::vector<int> slots(260);
    for (int index = 0; index < 260; ++index) slots[index] = index % 5 == 0 ? -1 : index * 37 % 192;
    call.key_slots = packed_view(static_cast<const int*>(all.table(slots).data), {2, 1, 130});
    call.page_table = call.seq_lens = {};
    return calling(all, call);
}

template <attention_problem Size, bool Deterministic>
shipped_call backward(tensor_set& all) {
    return calling_backward(all, Size.dense(all), Deterministic);
}

shipped_call gemm_without_workspace(tensor_set& all) {
    return [call = gemm_problem{16, 136, 2048}.make(all)](const call_options& options) { return gemm(call, options); };
}

shipped_call gemm_with_constant_b(tensor_set& all) {
    gemm_arguments call = gemm_problem{16, 520, 1024}.make(all);
    call.constant_b = true;
    all.make_constant(call.b), all.make_constant(call.b_scale);
    return calling(all, call);
}

tensor reversed_rows(tensor_set& all, int rows) {
    std::vector<int> reversed(rows);
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    return all.table(reversed);
}

template <dtype In>
shipped_call gemm_of_gathered_rows(tensor_set& all) {
    gemm_arguments call = gemm_problem{150, 136, 256, In, dtype::bf16, 2}.make(all);
    call.a_rows = reversed_rows(all, 150), call.d_rows = reversed_rows(all, 150);
    call.groups.offsets = all.table({0, 140, 150});
    return calling(all, call);
}

shipped_call packing_first(tensor_set& all, const pack_arguments& weights, const gemm_arguments& call) {
    packed_weights room;
    EXPECT_TRUE(succeeded(packed_weights_bytes(weights, room.bytes)));
    room.data = all.input(dtype::uint8, {static_cast<int64_t>(room.bytes)}).data;
    return [=, &all](const call_options& options) {
        gemm_arguments packed = call;
        packed.packed_b = room;
        KITTENS_TRY(pack_weights(weights, packed.packed_b, options));
        KITTENS_TRY(rewrite(all));  // packing does not let the GEMM start early
        return calling(all, packed)(options);
    };
}

template <int Rows>
shipped_call four_bit_gemm(tensor_set& all) {
    gemm_arguments call{.a = all.input(dtype::bf16, {Rows, 1024}), .b = {}, .d = all.output(dtype::bf16, {Rows, 136})};
    if (Rows > 64) call.bias = all.input(dtype::bf16, {136}), call.a_rows = reversed_rows(all, Rows);
    return packing_first(all, {all.input(dtype::uint8, {136, 1024}), all.input(dtype::bf16, {136, 8}, true)}, call);
}

shipped_call four_bit_experts(tensor_set& all) {
    gemm_arguments call{.a = all.input(dtype::bf16, {80, 256}), .b = {}, .d = all.output(dtype::e4m3, {80, 256})};
    call.d_scale = all.output(dtype::fp32, {80, 2}), call.a_rows = reversed_rows(all, 80);
    call.groups.offsets = all.table({0, 70, 80}), call.bias = all.input(dtype::bf16, {256});
    return packing_first(all, {all.input(dtype::uint8, {2, 256, 256}), all.input(dtype::bf16, {2, 256, 2}, true)},
                         call);
}

shipped_call gemm_with_single_scales(tensor_set& all) {
    gemm_arguments call = gemm_problem{70, 136, 256}.make(all);
    call.a_scale = all.scale({1}), call.b_scale = all.scale({1}), call.fast_accum = true;
    return calling(all, call);
}

shipped_call gemm_with_fine_scales(tensor_set& all) {
    gemm_arguments call = gemm_problem{130, 136, 384, dtype::e4m3, dtype::fp32}.make(all);
    call.b_scale = all.scale({136, 3});
    return calling(all, call);
}

shipped_call gemm_with_epilogue(tensor_set& all) {
    gemm_arguments call = gemm_problem{200, 264, 256}.make(all);
    call.a_scale = all.scale({200, 1}), call.b_scale = all.scale({264, 1});
    call.bias = all.input(dtype::bf16, {264}), call.residual = all.input(dtype::bf16, {200, 264});
    call.activation = activation::gelu;
    return calling(all, call);
}

/// Twice, so that the second adds to what the first has written.
shipped_call gemm_accumulating(tensor_set& all) {
    const gemm_arguments first = gemm_problem{70, 264, 256, dtype::bf16, dtype::fp32}.make(all);
    gemm_arguments second = first;
    second.accumulate = true;
    return [start = calling(all, first), add = calling(all, second)](const call_options& options) {
        KITTENS_TRY(start(options));
        return add(options);
    };
}

shipped_call experts_with_swiglu(tensor_set& all) {
    gemm_arguments call = gemm_problem{150, 256, 256, dtype::e4m3, dtype::bf16, 3}.make(all);
    call.d = all.output(dtype::e4m3, {150, 128}), call.d_scale = all.output(dtype::fp32, {150, 1});
    call.groups.offsets = all.table({0, 9, 9, 150});
    call.activation = activation::swiglu;
    return calling(all, call);
}

shipped_call contiguous_groups(tensor_set& all) {
    gemm_arguments call = gemm_problem{256, 256, 256, dtype::e4m3, dtype::bf16, 2}.make(all);
    std::vector<int> groups(256, 1);
    std::fill_n(groups.begin(), 128, 0);
    call.groups.m_indices = all.table(groups);
    return calling(all, call);
}

/// Rows past a count are unspecified, so the result is not compared.
shipped_call masked_groups(tensor_set& all) {
    return calling(all, {.a = all.input(dtype::bf16, {3, 136, 128}),
                         .b = all.input(dtype::bf16, {3, 136, 128}),
                         .d = all.input(dtype::bf16, {3, 136, 136}),
                         .groups = {.masked_m = all.table({136, 0, 5})}});
}

shipped_call groups_along_k(tensor_set& all) {
    return calling(all, {.a = all.input(dtype::bf16, {72, 384}),
                         .b = all.input(dtype::bf16, {136, 384}),
                         .d = all.output(dtype::fp32, {3, 72, 136}),
                         .groups = {.k_offsets = all.table({0, 256, 256, 384})}});
}

shipped_call decoding_one_sequence(tensor_set& all) {
    attention_arguments call = attention_problem{1, 500, 64, 2}.paged(all, 16, dtype::bf16);
    for (tensor* one : {&call.q, &call.o, &call.page_table, &call.seq_lens}) one->extents[0] = 1;
    return calling(all, call);
}

shipped_call packed_attention(tensor_set& all) {
    attention_arguments call = attention_problem{90, 160, 64, 2}.packed(all);
    call.softcap = 5;
    return calling(all, call);
}

/// A prompt's chunk and a decoding token, which a planner splits.
shipped_call mixed_step(tensor_set& all) {
    attention_arguments call = attention_problem{1, 1500, 64}.paged(all, 64, dtype::bf16);
    call.q = all.input(dtype::bf16, {201, 1, 64}), call.o = all.output(dtype::bf16, {201, 1, 64});
    call.cu_seqlens_q = all.table({0, 1, 201});
    return calling(all, call);
}

shipped_call backward_of_unequal_dims_with_sinks(tensor_set& all) {
    attention_arguments call = attention_problem{130, 130, 192, 3}.dense(all);
    call.v = all.input(dtype::bf16, {1, 130, 1, 128}), call.o = all.output(dtype::bf16, {1, 130, 3, 128});
    call.sinks = all.input(dtype::fp32, {3});
    return calling_backward(all, call, true);
}

shipped_call packed_backward(tensor_set& all) {
    return calling_backward(all, attention_problem{90, 300, 64, 2, 1, dtype::fp16, true}.packed(all), true);
}

shipped_call merge(tensor_set& all) {
    const merge_attention_arguments call{all.input(dtype::fp32, {3, 70, 2, 64}), all.input(dtype::fp32, {3, 2, 70}),
                                         all.output(dtype::bf16, {70, 2, 64}), all.output(dtype::fp32, {2, 70})};
    return [=](const call_options& options) { return merge_attention(call, options); };
}

shipped_call append_and_attend(tensor_set& all) {
    const attention_arguments step = attention_problem{3, 140, 64, 2}.paged(all, 16, dtype::bf16);
    const append_arguments append{.k = all.input(dtype::bf16, {2, 3, 1, 64}),
                                  .v = all.input(dtype::bf16, {2, 3, 1, 64}),
                                  .k_cache = step.k,
                                  .v_cache = step.v,
                                  .page_table = step.page_table,
                                  .seq_lens = step.seq_lens};
    return [=, attend = calling(all, step)](const call_options& options) {
        KITTENS_TRY(append_to_cache(append, options));
        return attend(options);
    };
}

template <int BlockRows, int BlockCols, int Cols = 272>
shipped_call quantisation(tensor_set& all) {
    return calling_quantize(all, 144, Cols, BlockRows, BlockCols);
}

const problem problems[] = {
    {"GemmInClusters", 2, plain_gemm<gemm_problem{250, 512, 384}>},
    {"GemmOfFewRows", 8, plain_gemm<gemm_problem{16, 136, 2048}>},
    {"GemmWithoutWorkspace", 8, gemm_without_workspace},
    {"GemmWithConstantB", 4, gemm_with_constant_b},
    {"GemmOfGatheredRows", 2, gemm_of_gathered_rows<dtype::bf16>},
    {"Fp8GemmOfGatheredRows", 24, gemm_of_gathered_rows<dtype::e4m3>},
    {"GemmWithSingleScales", 2, gemm_with_single_scales},
    {"GemmWithOddColumns", 2, plain_gemm<gemm_problem{70, 63, 640}>},
    {"Bf16Gemm", 3, plain_gemm<gemm_problem{200, 520, 256, dtype::bf16}>},
    {"Bf16GemmOfOneDeepTile", 8, plain_gemm<gemm_problem{60, 64, 2048, dtype::bf16}>},
    {"GemmWithFineScales", 2, gemm_with_fine_scales},
    {"GemmWithEpilogue", 2, gemm_with_epilogue},
    {"GemmAccumulating", 3, gemm_accumulating},
    {"ExpertsWithSwiglu", 2, experts_with_swiglu},
    {"ContiguousGroups", 2, contiguous_groups},
    {"MaskedGroups", 3, masked_groups},
    {"GroupsAlongK", 2, groups_along_k},
    {"FourBitDecoding", 6, four_bit_gemm<5>},
    {"FourBitPrefill", 2, four_bit_gemm<70>},
    {"FourBitExperts", 2, four_bit_experts},

    {"Attention64", 2, dense_attention<attention_problem{400, 300, 64}>},
    {"Attention128Causal", 2, dense_attention<attention_problem{300, 300, 128, 1, 1, dtype::fp16, true}>},
    {"Attention256", 1, dense_attention<attention_problem{130, 170, 256}>},
    {"AttentionOfFewQueries", 6, dense_attention<attention_problem{8, 1100, 64, 2}>},
    {"Fp8Attention", 2, dense_attention<attention_problem{9, 400, 64, 3, 3, dtype::e4m3}>},
    {"Fp8AttentionTransposingFirst", 1, dense_attention<attention_problem{64, 300, 144, 64, 1, dtype::e4m3}>},
    {"DecodingOneSequence", 4, decoding_one_sequence},
    {"PackedAttention", 2, packed_attention},
    {"PagedDecodingInParts", 4, paged_attention<attention_problem{1, 1100, 64, 2}, 4>},
    {"PagedPrefill", 2, paged_attention<attention_problem{70, 300, 64, 2, 1, dtype::bf16, true}, 64>},
    {"PagedAttentionFromFp8", 2, paged_attention<attention_problem{2, 520, 64}, 16, dtype::e4m3>},
    {"WideHeadsWithSpareRows", 1, dense_attention<attention_problem{2, 140, 256, 3}>},
    {"PrefillFromFp8", 1, paged_attention<attention_problem{260, 260, 64}, 16, dtype::e4m3>},
    {"WideHeadsFromFp8", 1, paged_attention<attention_problem{2, 140, 256, 3}, 16, dtype::e4m3>},
    {"MixedStep", 6, mixed_step},
    {"AppendAndAttend", 2, append_and_attend},
    {"Merge", 2, merge},
    {"LatentDecodingInParts", 4, latent_attention<attention_problem{1, 330, 576, 128}, 16>},
    {"LatentFromFp8", 1, latent_attention<attention_problem{2, 140, 576, 4, 1, dtype::bf16, true}, 4, dtype::e4m3>},
    {"SparseLatent", 1, sparse_latent_attention},

    {"Backward64", 3, backward<attention_problem{130, 400, 64}, false>},
    {"Backward128Deterministic", 3, backward<attention_problem{130, 260, 128, 1, 1, dtype::bf16, true}, true>},
    {"Backward256OfGroupedHeads", 4, backward<attention_problem{65, 130, 256, 2}, false>},
    {"BackwardOfUnequalDimsWithSinks", 2, backward_of_unequal_dims_with_sinks},
    {"PackedBackward", 3, packed_backward},

    {"QuantizeRows", 2, quantisation<1, 128>},
    {"QuantizeBlocks", 2, quantisation<128, 128>},
    {"QuantizeLongRows", 1, quantisation<1, 128, 1024>},
    {"QuantizeUnalignedRows", 1, quantisation<1, 128, 273>},
    {"QuantizeWholeTensor", 3, quantisation<0, 0>},
};

class NoReportUnderAnySeed : public keeps_settings, public testing::WithParamInterface<problem> {};

// Seeds from KITTENS_SIM_SEED on, as many as KITTENS_SWEEP_SEEDS says. With every third, other kernels hold some SMs.
TEST_P(NoReportUnderAnySeed, AndTheSameBits) {
    const uint64_t first_seed = sim::seed(), seeds = detail::sim::from_environment("KITTENS_SWEEP_SEEDS", 4);
    const int sms = GetParam().sms;
    tensor_set all;
    const shipped_call call = GetParam().make(all);
    std::vector<std::vector<unsigned char>> first_results;
    sim::set_sm_count(sms);
    for (uint64_t seed = first_seed; seed < first_seed + seeds; ++seed) {
        sim::set_seed(seed);
        sim::set_busy_sms(seed % 3 != 0 ? 0 : seed % 2 == 0 ? sms / 2 : sms - 1);
        for (tensor_set::array& each : all.arrays()) {
            if (each.is_output) each.bytes.fill_with_nan();
        }
        ASSERT_TRUE(succeeded(rewrite(all)));
        ASSERT_TRUE(completed(call({})));
        std::vector<std::vector<unsigned char>> results;
        for (const tensor_set::array& each : all.arrays()) {
            if (each.is_output) results.push_back(each.bytes.download());
        }
        if (seed == first_seed) first_results = results;
        ASSERT_TRUE(results == first_results) << "under seed " << seed;
    }
}

INSTANTIATE_TEST_SUITE_P(, NoReportUnderAnySeed, testing::ValuesIn(problems), testing::PrintToStringParamName());

/// The report once one entry of a table has been overwritten.
template <class T>
status report_with(bool is_paged, tensor attention_arguments::*table, int index, T value) {
    tensor_set all;
    const attention_problem size{20, 140, 64};
    attention_arguments call = is_paged ? size.paged(all, 16, dtype::e4m3) : size.packed(all);
    if (is_paged) call.k_descale = all.scale({2, 1});
    static_cast<T*>((call.*table).data)[index] = value;
    return calling(all, call)({});
}

TEST(DeviceSideValues, ThatAttentionCannotUseAreReported) {
    using all = attention_arguments;
    const auto reports = [](const status& result, const char* text) {
        return refused(result, text, status_code::kernel_fault);
    };
    EXPECT_TRUE(reports(report_with(false, &all::cu_seqlens_q, 0, 10), "cu_seqlens is 10"));
    EXPECT_TRUE(reports(report_with(false, &all::cu_seqlens_k, 4, 141), "cu_seqlens is 141"));
    EXPECT_TRUE(reports(report_with(true, &all::seq_lens, 0, -1), "seq_lens is -1"));
    EXPECT_TRUE(reports(report_with(true, &all::seq_lens, 0, 145), "seq_lens is 145"));
    EXPECT_TRUE(reports(report_with(true, &all::page_table, 2, 18), "page_table is 18"));
    EXPECT_TRUE(reports(report_with(true, &all::k_descale, 0, -1.0f), "descale"));
}

double seconds_for(const char* what, shipped_call (*make)(tensor_set&)) {
    tensor_set all;
    const shipped_call call = make(all);
    const double seconds = processor_seconds([&] { EXPECT_TRUE(completed(call({}))); });
    printf("%s: %.2f s\n", what, seconds);
    return seconds;
}

TEST(SimulatorSpeed, GemmTakesUnderTwoSecondsAndGrowsLinearly) {
    const double small = seconds_for("512 x 512 x 512", plain_gemm<gemm_problem{512, 512, 512}>);
    EXPECT_LT(small, 2);
    EXPECT_LT(seconds_for("1024 x 1024 x 1024", plain_gemm<gemm_problem{1024, 1024, 1024}>), 2 * 8 * small);
}

TEST(SimulatorSpeed, AttentionTakesUnderTwoSecondsAndGrowsLinearly) {
    const double small = seconds_for("length 1024", dense_attention<attention_problem{1024, 1024, 128}>);
    EXPECT_LT(small, 2);
    EXPECT_LT(seconds_for("length 2048", dense_attention<attention_problem{2048, 2048, 128}>), 2 * 4 * small);
}

}  // namespace
}  // namespace kittens::test
