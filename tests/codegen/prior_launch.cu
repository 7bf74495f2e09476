// A read-only load stays after the wait for the prior launch. Without that wait's fence, ptxas hoists this one.
//
// ptx: 1 griddepcontrol.wait
// sass: 1 LDG.E.CONSTANT
// sass: order ACQBULK LDG.E.CONSTANT
#include <kittens/kittens.cuh>

namespace kittens::test::prior_launch {

struct kernel {
    using team = warps<1>;
    struct shared {};
    const int* in;
    int* out;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
#ifdef KITTENS_SIMULATED
        *out = *in;
#else
        *out = __ldg(in);
#endif
    }
};

status start(const kernel& arguments) { return launch(arguments); }

}  // namespace kittens::test::prior_launch
