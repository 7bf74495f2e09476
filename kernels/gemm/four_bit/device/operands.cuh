// A and the packed weights on their way to shared memory: the ring's slots, and the loads that fill them.
#pragma once

#include <kittens/kernels/gemm/device/gathering.cuh>
#include <kittens/kernels/gemm/four_bit/device/parameters.cuh>

namespace kittens::kernels {

template <four_bit_config Config>
struct four_bit_stage {
    /// Its blocks along K, and across.
    static constexpr int depth = scheduled_step(Config) / block_codes::cols, width = Config.tile_n / block_codes::rows;
    static constexpr int panels = Config.step / 64;

    template <class T>
    using panel = shared_tile<T, Config.tile_m, 64>;
    struct a_panels {
        panel<bf16> of[panels];
    };
    struct b_rows {
        shared_vector<uint32_t, depth * packed_layout::most_block_words> of[width];
    };

    /// The gathered slot is there only so that a gatherer can bring A's rows.
    template <class Team>
    using ring_of = ring<Config.stages, Team, std::conditional_t<(Config.cluster > 1), multicast<a_panels>, a_panels>,
                         b_rows, gathered<char>>;

    /// The last step of K may be short, and a share of a split empty.
    static KITTENS_DEVICE int blocks_in(const gemm_tile& tile, const packed_layout& layout) {
        return clamp(layout.k_blocks - (tile.first_k >> 7), 0, tile.steps * depth);
    }

    /// Past N the last rows serve, as their results are never stored.
    static KITTENS_DEVICE int row_block(const gemm_tile& tile, bool paired, int index, const packed_layout& layout) {
        const int first = paired && index >= 2 ? (tile.b_rows[1] >> 6) - 2 : tile.b_rows[0] >> 6;
        return clamp(first + index, 0, layout.row_blocks - 1);
    }
};

/// The producer's loads for one tile.
template <four_bit_key Key>
class four_bit_loads {
    using stage_shape = four_bit_stage<Key.config>;
    using panel = typename stage_shape::template panel<bf16>;
    static constexpr int depth = stage_shape::depth, width = stage_shape::width, panels = stage_shape::panels;

public:
    KITTENS_DEVICE four_bit_loads(const four_bit_parameters& given, const gemm_tile& tile)
        : given_(given.gemm.operands),
          a_(given_.a[tile.row >= given_.tail_row ? 1 : 0]),
          group_(tile.group),
          row_(tile.row >= given_.tail_row ? tile.row - given_.tail_row : tile.row),
          k_(tile.first_k),
          left_(stage_shape::blocks_in(tile, given.b.layout)),
          block_bytes_(4 * given.b.layout.block_words),
          bytes_(panels / depth * a_.bytes + width * block_bytes_) {
        const packed_layout& layout = given.b.layout;
        KITTENS_UNROLL
        for (int index = 0; index < width; ++index) {
            b_[index] = reinterpret_cast<const char*>(
                given.b.words + layout.blocks_at(tile.group, stage_shape::row_block(tile, Key.paired, index, layout)) +
                int64_t{k_ >> 7} * layout.block_words);
        }
    }

    /// For a block's first tile: starts what it may while the previous kernel still runs, waits for that kernel, and
    /// completes those steps. Fetching into L2 is always safe, as that kernel's writes go there too.
    template <class Writer>
    KITTENS_DEVICE void start_early(const issuer& me, Writer& in) {
        const int early = given_.is_b_constant && panels > 1 ? clamp(left_, 0, Key.config.stages * depth) : 0;
        auto stage = in.upcoming();
        KITTENS_ROLLED
        for (int first = 0; first < early; first += depth) {
            const int blocks = blocks_from(first);
            load_b(in.claim(blocks * bytes_), blocks);
        }
        const int ahead = clamp(left_ - early, 0, given_.prefetch_steps * depth);
        KITTENS_ROLLED
        for (int first = 0; first < ahead; first += depth) {
            for (const char* rows : b_) {
                tma::prefetch(me, tma::span(rows + first * block_bytes_, blocks_from(early + first) * block_bytes_));
            }
        }
        wait_for_prior_launch();
        KITTENS_ROLLED
        for (int first = 0; first < early; first += depth, left_ -= depth, stage = stage.next()) {
            load_a(stage, blocks_from(0));
        }
    }

    template <class Writer>
    KITTENS_DEVICE void load_rest(Writer& in) {
        KITTENS_ROLLED
        for (; left_ > 0; left_ -= depth) {
            const int blocks = blocks_from(0);
            const auto stage = in.claim(blocks * bytes_);
            load_b(stage, blocks);
            load_a(stage, blocks);
            if constexpr (panels == 1) load_a(in.claim(a_.bytes), 1);
        }
    }

private:
    KITTENS_DEVICE int blocks_from(int first) const { return depth > 1 && left_ - first >= depth ? depth : 1; }

    /// Each of these two moves on to its next step.
    template <class Stage>
    KITTENS_DEVICE void load_a(const Stage& stage, int blocks) {
        if (given_.a_rows == nullptr) {
            KITTENS_UNROLL
            for (int index = 0; index < panels && index < 2 * blocks; ++index) {
                stage.template load<a_slot>(slot<a_slot>(stage).of[index],
                                            a_.at<panel>({group_, row_, k_ + 64 * index}));
            }
            stage.skip_gatherer();
        }
        k_ += Key.config.step;
    }
    template <class Stage>
    KITTENS_DEVICE void load_b(const Stage& stage, int blocks) {
        KITTENS_UNROLL
        for (int index = 0; index < width; ++index) {
            stage.template load<b_slot>(slot<b_slot>(stage).of[index],
                                        tma::span(b_[index], blocks * block_bytes_, given_.b_hint));
            b_[index] += blocks * block_bytes_;
        }
    }

    const gemm_operands& given_;
    const short_tensor_map<any_tile, 3>& a_;
    const char* b_[width];
    int group_, row_, k_;
    int left_;                 // blocks
    int block_bytes_, bytes_;  // of one block, and of all that its stage has for those 128 of K
};

/// A's rows for one tile, if a table picks them.
template <four_bit_config Config, class Gatherer>
KITTENS_DEVICE void gather_rows(warp loader, Gatherer& in, const four_bit_parameters& given, const gemm_tile& tile) {
    using stage_shape = four_bit_stage<Config>;
    const gemm_operands& a = given.gemm.operands;
    const row_gather<Config.tile_m> rows(loader, tile.end_row - tile.row,
                                         [&](int row) { return source_row(a, tile.row + row); });
    int64_t byte = int64_t{tile.first_k} * 2;
    KITTENS_ROLLED
    for (int left = 2 * stage_shape::blocks_in(tile, given.b.layout); left > 0; left -= stage_shape::panels) {
        const auto stage = in.claim();
        KITTENS_ROLLED
        for (int index = 0; index < stage_shape::panels; ++index, byte += 128) {
            rows.load_async(loader, tile_in<shared_tile<e4m3, Config.tile_m, 128>>(slot<a_slot>(stage), index),
                            a.a_bytes, byte);
        }
        in.commit(stage);
    }
}

}  // namespace kittens::kernels
