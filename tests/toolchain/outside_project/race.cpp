// The target alone must let the simulator see plain accesses, and name their lines.
#include <kittens/kittens.cuh>

struct count_blocks {
    using team = kittens::warps<1>;
    struct shared {};
    int* count;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const { *count += 1; }
};

int main() {
    int count = 0;
    const kittens::status result = kittens::launch(count_blocks{&count});
    puts(result.message());
    return strstr(result.message(), "at race.cpp:9") != nullptr ? 0 : 1;
}
