// Mistakes in the shapes and types of tiles.
#include <kittens/kittens.cuh>

namespace kittens::test::tiles {

struct operations {
    using team = warps<4>;
    struct shared {
        shared_tile<bf16, 64, 32> a;
        shared_tile<bf16, 16, 32> b;
        shared_tile<fp16, 16, 32> fp16_b;
        shared_tile<e4m3, 64, 32> fp8_a;
        shared_tile<e4m3, 32, 16> fp8_b;
    };
    global_view<float, 2> out;

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup group = this_warpgroup();
        reg_tile<float, 64, 16> result{};
        reg_tile<bf16, 64, 32> held;
        load(group, held, s.a);
#if defined(MISTAKE_SHAPES_DO_NOT_MULTIPLY)  // these shapes do not multiply
        wait(mma(group, result, s.a, s.b, write_mode::overwrite));
#elif defined(MISTAKE_MIXED_16_BIT_OPERANDS)    // give mma two bf16, two fp16 or two FP8 operands
        wait(mma(group, result, s.a, transposed(s.fp16_b), write_mode::overwrite));
#elif defined(MISTAKE_MN_MAJOR_FP8)             // WGMMA reads FP8 only along K
        wait(mma(group, result, s.fp8_a, s.fp8_b, write_mode::overwrite));
#elif defined(MISTAKE_TEMPORARY_OPERAND)        // name mma's register operand
        wait(mma(group, result, convert<bf16>(group, held), transposed(s.b), write_mode::overwrite));
#elif defined(MISTAKE_LOAD_OF_ANOTHER_SHAPE)    // loads and stores need equal shapes
        load(group, held, s.b);
#elif defined(MISTAKE_STORE_OF_ANOTHER_TYPE)    // loads and stores keep the element type
        store(group, out, held);
#elif defined(MISTAKE_MAP_OF_ANOTHER_SHAPE)     // give map operands of the result's shape
        map(result, plus{}, result, held);
#elif defined(MISTAKE_MAP_BY_REFERENCE)         // give map a function that takes one value for each operand
        map(
            result, [](float& value) { value *= 2; }, result);
#elif defined(MISTAKE_SUBTILE_DOES_NOT_DIVIDE)  // choose a sub-tile shape that divides the tile
        subtile<48, 32>(s.a, {0, 0});
#elif defined(MISTAKE_COPY_OF_A_SHARED_TILE)    // shared memory cannot be copied
        const auto copy = s.a;
#elif defined(MISTAKE_MAP_OF_A_SHARED_TILE)     // map works on registers
        map(held, plus{}, held, s.a);
#elif defined(MISTAKE_FLOAT_OPERAND)            // give mma two bf16, two fp16 or two FP8 operands
        const auto wide = convert<float>(group, held);
        wait(mma(group, result, wide, transposed(s.b), write_mode::overwrite));
#endif
        wait(mma(group, result, held, transposed(s.b), write_mode::overwrite));
        store(group, out, result);
    }
};

status launch_operations() { return launch(operations{}); }

}  // namespace kittens::test::tiles
