// kittens-profiler: lists, times, tunes and traces the shipped kernels.
#include <kittens/kernels/tuning/choices.cuh>
#include <kittens/kernels/tuning/tuning.cuh>
#include <tools/profiler/host/doctor.cuh>
#include <tools/profiler/shipped/families.cuh>

int main(int argc, char** argv) {
    using namespace kittens::profiler::detail;
    return main_for_program(argc, argv,
                            {.families = {gemm_family(), four_bit_family(), attention_family(),
                                          attention_backward_family(), mla_family(), quantize_family()},
                             .examine = examine_machine,
                             .load_tuning = kittens::load_tuning,
                             .tuning_header = kittens::kernels::tuning_header});
}
