// Under every seed, the simulator must name each planted race and its lines, and pass each twin.
#include <tests/faults/pattern.cuh>
#include <tests/faults/races/block_bugs.cuh>
#include <tests/faults/races/global_bugs.cuh>
#include <tests/faults/races/scope_bugs.cuh>
#include <tests/faults/races/wait_bugs.cuh>
#include <tests/support/device_test.cuh>

#include <fstream>
#include <memory>

namespace kittens::faults {
namespace {

struct planted_race {
    const char* name;
    status (*start)(bool planted, tensors*);
    const char* report;
    int lines = 2;  // how many it cites, at least
    bool needs_hooks = true;
};

void PrintTo(const planted_race& race, std::ostream* stream) { *stream << race.name; }

constexpr planted_race without_hooks(const char* name, status (*start)(bool, tensors*), const char* report,
                                     int lines = 2) {
    return {name, start, report, lines, false};
}

const planted_race races[] = {
    {"TwoBlocksWriteOneElement", two_blocks_write_one_element,
     "global-memory race*of block (*they write different values*no release and acquire*both touch address 0x"},
    {"SplitKAddsWithoutAnAtomic", split_k_adds_without_an_atomic, "global-memory race*no release and acquire"},
    without_hooks("BlocksStoreOneTile", blocks_store_one_tile, "global-memory race*they write different values"),
    {"PartialReadWithoutItsFlag", hand_over<handover_bug::no_wait>, "global-memory race*no release and acquire"},
    {"FlagBeforeSync", hand_over<handover_bug::no_sync_before_raise>, "global-memory race"},
    {"NoSyncAfterWait", hand_over<handover_bug::no_sync_after_wait>, "global-memory race"},
    {"FlagBeforeStoreHasEnded", flag_before_store_has_ended,
     "global-memory race*starts a TMA store*reads*nothing has waited*tma::wait_for_writes"},
    without_hooks("ReductionOvertakesFirstStore", reduction_overtakes_first_store,
                  "global-memory race*starts a TMA store*starts a TMA reduction*tma::wait_for_writes"),
    without_hooks("StoresOfTwoBlocksOverlap", stores_of_two_blocks_overlap,
                  "global-memory race*TMA store*TMA store*they write different values"),
    {"RelaxedTicket", relaxed_ticket, "global-memory race*writes*reads*atomic_add does not"},
    {"CounterClearedWhileInUse", counter_cleared_while_in_use, "global-memory race*writes atomically"},
    {"SlotReusedWhileBeingRead", slot_reused_while_being_read, "global-memory race"},
    {"WaitForOneTooFew", wait_for_one_too_few, "global-memory race"},
    {"StaticVariableInAKernel", static_variable_in_a_kernel,
     "global-memory race*static variable, which all blocks share"},

    without_hooks("CircleOfWaits", circle_of_waits, "deadlock*to reach 1; it is 0*every block has started", 3),
    without_hooks("BarrierOfMoreBlocksThanFit", barrier_of_more_blocks_than_fit,
                  "deadlock*for the count at*these blocks fill the GPU, so 1 more cannot start"),
    without_hooks("SpinOnAFlagThatNobodySets", spin_on_a_flag_that_nobody_sets,
                  "deadlock*for the word at*to change; it is 0"),
    without_hooks("SpinOnAnOrdinaryRead", spin_on_an_ordinary_read, "shared-memory race"),

    {"ReadBeforeTheWait", read_before_the_wait, "access before the dependency wait*the previous launch*writes*reads"},
    {"WriteBeforeTheWait", write_before_the_wait, "access before the dependency wait*the previous launch*reads*writes"},
    {"LoadBeforeTheWait", load_before_the_wait, "access before the dependency wait*starts a TMA load"},
    {"OnlyOneThreadWaits", only_one_thread_waits, "access before the dependency wait"},
    {"ReadFromTwoLaunchesBack", read_from_two_launches_back,
     "an earlier launch*allow_dependent_launch() before they wait"},
    {"ReadInPrepare", read_in_prepare, "access before the dependency wait"},
    without_hooks("NobodyWaits", nobody_waits, "missing dependency wait*no thread", 0),

    without_hooks("WaitAtBlockScope", wait_at_block_scope, "shared-memory race*need wait(cluster, round)"),
    {"ArrivalAtBlockScope", arrival_at_block_scope, "global-memory race*does not publish the first to another block"},
    {"GlobalWriteThenTma", global_write_then_tma,
     "missing proxy fence*writes*TMA load*publish covers shared memory alone"},
    without_hooks("SharedWriteThenTmaLoad", shared_write_then_tma_load, "missing proxy fence*writes*starts a TMA load"),
    without_hooks("RefillOvertakesLdmatrix", refill_overtakes_ldmatrix, "missing proxy fence*reads*TMA load*publish"),
    without_hooks("ReleaseWithoutFenceAfterARead", release_without_fence_after_a_read,
                  "missing proxy fence*reads*round 1 of ring \"rows\"*use release()"),
    without_hooks("ReadBesideAProduct", read_beside_a_product, "missing proxy fence*reads*use release()"),

    {"RaceOnAPlainMember", race_on_a_plain_member, "shared-memory race*no barrier"},
    {"TaskReadAfterRelease", task_read_after_release, "shared-memory race*the producer writes"},
    without_hooks("WritersOfDifferentValues", writers_of_different_values, "shared-memory race*different values"),
    without_hooks("LanesWithoutASync", lanes_without_a_sync, "shared-memory race*they are lanes*of one warp"),
    {"VoteInPlaceOfASync", vote_in_place_of_a_sync, "global-memory race*they are lanes*of one warp"},
    {"ArrivalWithoutTheOtherLanes", arrival_without_the_other_lanes, "shared-memory race*no barrier"},

    without_hooks("IndexPastAVector", index_past_a_vector, "the index is 128; it must lie inside the shared vector", 1),
    without_hooks("IndexPastATile", index_past_a_tile, "the row is 16; it must lie inside the shared tile", 1),
    {"PointerPastSharedMemory", pointer_past_shared_memory, "shared-memory access out of range*4 bytes from byte 4", 1},
    without_hooks("OneBarrierForTwoPairs", one_barrier_for_two_pairs,
                  "hardware barrier used for two purposes*barrier 13"),
    without_hooks("MapOfAnotherTile", map_of_another_tile, "made for another tile*16 rows of 32 bytes*has 8 of 64", 1),
};

std::string source_line(const std::string& file, int number) {
    std::ifstream source(KITTENS_RACES_DIRECTORY "/" + file);
    std::string line;
    while (number-- > 0) std::getline(source, line);
    return line;
}

testing::AssertionResult cites_marked_lines(const std::string& report, int least) {
    int cited = 0;
    for (size_t end = report.find(".cuh:"); end != std::string::npos; end = report.find(".cuh:", end + 1), ++cited) {
        const size_t start = report.rfind(' ', end) + 1;
        const std::string line = source_line(report.substr(start, end + 4 - start), std::stoi(report.substr(end + 5)));
        if (!line.ends_with("// <-")) return testing::AssertionFailure() << report << "\ncites: " << line;
    }
    return cited >= least ? testing::AssertionSuccess() : testing::AssertionFailure() << report << "\nlacks a line";
}

class race_test : public testing::TestWithParam<planted_race> {
protected:
    static constexpr int seeds = 20;

    status run_under(int seed, bool planted) const {
        sim::set_seed(seed);
        const auto memory = std::make_unique<tensors>();
        KITTENS_TRY(GetParam().start(planted, memory.get()));
        return synchronize();
    }
};
using RaceTwin = race_test;
class PlantedRace : public race_test {};

TEST_P(RaceTwin, DrawsNoReport) {
    for (int seed = 1; seed <= seeds; ++seed) ASSERT_TRUE(test::succeeded(run_under(seed, false)));
}

TEST_P(PlantedRace, IsNamedWithItsLines) {
#ifndef KITTENS_SIM_HOOKS
    if (GetParam().needs_hooks) GTEST_SKIP() << "skipped: this build has no hooks";
#endif
    for (int seed = 1; seed <= seeds; ++seed) {
        const status result = run_under(seed, true);
        if (seed == 1) puts(result.message());
        ASSERT_EQ(result.code(), status_code::kernel_fault) << "under seed " << seed;
        ASSERT_TRUE(matches(result.message(), GetParam().report)) << result.message();
        ASSERT_TRUE(cites_marked_lines(result.message(), GetParam().lines));
    }
}

INSTANTIATE_TEST_SUITE_P(, RaceTwin, testing::ValuesIn(races), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, PlantedRace, testing::ValuesIn(races), testing::PrintToStringParamName());

}  // namespace
}  // namespace kittens::faults
