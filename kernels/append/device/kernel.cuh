// Appending tokens to a paged cache: rotary embedding, quantisation, and a scatter to the pages.
#pragma once

#include <kittens/kernels/append/device/parameters.cuh>

namespace kittens::kernels {

template <class T>
struct append_kernel {
    using team = warps<24>;
    struct shared {};

    append_parameters given;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        if (given.fills_gpu) allow_dependent_launch();
        const warp mine = this_warp();
        const int blocks = this_block().grid().x, sharers = given.warps_per_token.value();
        // Warps go round the blocks, so that a few tokens still use many SMs.
        for (int index = mine.index() * blocks + this_block().index().x; index < given.tokens * sharers;
             index += blocks * team::consumer_warps) {
            new_token token;
            if (!find(index / given.warps_per_token, token)) continue;
            const int first = index % given.warps_per_token * 32 + mine.thread();
            given.has_wide_runs ? move_token<8>(token, first, 32 * sharers) : move_token<1>(token, first, 32 * sharers);
        }
    }

private:
    struct new_token {
        int batch, row;  // `row` is along the token axis of q, k and v
        int page, slot;  // a negative page means that it is not written
        int position;
    };

    /// False for a packed token that belongs to no sequence.
    KITTENS_DEVICE bool find(int index, new_token& token) const {
        const token_axis& queries = given.batch.queries;
        token.batch = queries.is_packed() ? packed_sequence_of(index) : index / queries.extent;
        token.row = queries.is_packed() ? index : index % queries.extent;
        const attention_sequence sequence = given.batch[token.batch];
        const int query = token.row - sequence.queries.start;
        if (query < 0 || query >= sequence.queries.length) return false;

        const int key = query + sequence.keys.length - sequence.queries.length;
        token.page = key < 0 ? -1 : given.page_table[{token.batch, key / given.page_size}];
        token.slot = key < 0 ? 0 : key % given.page_size;
        require(token.page < given.pages, "page_table", token.page, "it must name one of k_cache's pages");
        if (token.page >= given.pages) token.page = -1;

        const int position = given.positions.data != nullptr ? given.positions[{token.batch, token.row}] : key;
        const auto last_position = static_cast<int>(given.cos.extents[0]) - 1;
        require(given.cos.data == nullptr || position <= last_position, "a token's position", position,
                "it must be a row of cos and sin");
        token.position = clamp(position, 0, last_position);
        return true;
    }

    KITTENS_DEVICE int packed_sequence_of(int token) const {
        int low = 0;
        for (int high = given.batch.size - 1; low < high;) {
            const int middle = low + (high - low + 1) / 2;
            given.batch.queries.starts[{middle}] <= token ? low = middle : high = middle - 1;
        }
        return low;
    }

    template <int Run>
    KITTENS_DEVICE void move_token(const new_token& token, int piece, int step) const {
        KITTENS_UNROLL
        for (const appended_tensor& tensor : given.tensors) {
            KITTENS_ROLLED
            for (; piece < tensor.pieces; piece += step) {
                if (tensor.is_paged && token.page < 0) continue;
                move_piece<Run>(tensor, token, piece / tensor.pieces_per_head, piece % tensor.pieces_per_head);
            }
            piece -= tensor.pieces;
        }
    }

    template <int Run>
    KITTENS_DEVICE void move_piece(const appended_tensor& tensor, const new_token& token, int head, int piece) const {
        int starts[2];
        const bool rotates = place_runs<Run>(tensor, piece, starts);
        const T* const from = &view_as<const T>(tensor.from)[{token.batch, head, token.row, 0}];
        float values[2 * Run];
        KITTENS_UNROLL
        for (int run = 0; run < 2; ++run) {
            const auto words = *reinterpret_cast<const run_bits<T, Run>*>(from + starts[run]);
            T elements[Run];
            memcpy(static_cast<void*>(elements), &words, sizeof(words));
            KITTENS_UNROLL
            for (int i = 0; i < Run; ++i) values[Run * run + i] = static_cast<float>(elements[i]);
        }
        if (rotates) rotate<Run>(values, token.position, Run * piece);

        const int64_t row = tensor.is_paged ? tensor.to.offset({token.page, head, token.slot, 0})
                                            : tensor.to.offset({token.batch, head, token.row, 0});
        if (!tensor.is_fp8) return write_runs<Run>(static_cast<T*>(tensor.to.data) + row, starts, values);
        const float descale =
            tensor.descale.data == nullptr ? 1 : tensor.descale[{token.batch, head / tensor.heads_per_kv}];
        KITTENS_UNROLL
        for (float& value : values) value = divide_by_scale(value, descale, 1 / descale);
        write_runs<Run>(static_cast<e4m3*>(tensor.to.data) + row, starts, values);
    }

    /// Finds where in a head the piece's runs start, and returns whether they are rotated.
    template <int Run>
    KITTENS_DEVICE bool place_runs(const appended_tensor& tensor, int piece, int (&starts)[2]) const {
        const int half = tensor.rotated / 2;
        if (Run * piece < half) {
            starts[0] = given.first_rotated + (given.interleaved ? 2 : 1) * Run * piece;
            starts[1] = starts[0] + (given.interleaved ? Run : half);
            return true;
        }
        // The other runs make two halves. Of an odd number, the last piece takes the same run twice.
        const int others = static_cast<int>(tensor.from.extents[3]) - tensor.rotated, first = Run * piece - half;
        KITTENS_UNROLL
        for (int run = 0; run < 2; ++run) {
            const int later = first + round_up(others / 2 + others % 2, Run);
            const int other = run == 1 && later < others ? later : first;
            starts[run] = other < given.first_rotated ? other : other + tensor.rotated;
        }
        return false;
    }

    template <int Run>
    KITTENS_DEVICE void rotate(float (&values)[2 * Run], int position, int first_pair) const {
        const auto angle = [&](const global_view<const void, 2>& table, int pair) {
            return given.angles_are_fp32 ? view_as<const float>(table)[{position, first_pair + pair}]
                                         : static_cast<float>(view_as<const T>(table)[{position, first_pair + pair}]);
        };
        const auto turn = [&](float& x, float& y, int pair) {
            const float cos = angle(given.cos, pair), sin = angle(given.sin, pair), old_x = x;
            x = fmaf(old_x, cos, -(y * sin));
            y = fmaf(old_x, sin, y * cos);
        };
        KITTENS_UNROLL
        for (int pair = 0; pair < Run; ++pair) {
            given.interleaved ? turn(values[2 * pair], values[2 * pair + 1], pair)
                              : turn(values[pair], values[Run + pair], pair);
        }
    }

    /// A run as plain words, which the compiler moves in one instruction.
    template <class Element, int Run>
    using run_bits = std::conditional_t<Run == 1, Element, packet<uint32_t, ceil_div<int>(Run * sizeof(Element), 4)>>;

    template <int Run, class To>
    static KITTENS_DEVICE void write_runs(To* head, const int (&starts)[2], const float (&values)[2 * Run]) {
        KITTENS_UNROLL
        for (int run = 0; run < 2; ++run) {
            To elements[Run];
            KITTENS_UNROLL
            for (int i = 0; i < Run; ++i) elements[i] = To(values[Run * run + i]);
            run_bits<To, Run> words;
            memcpy(static_cast<void*>(&words), elements, sizeof(words));
            *reinterpret_cast<run_bits<To, Run>*>(head + starts[run]) = words;
        }
    }
};

}  // namespace kittens::kernels
