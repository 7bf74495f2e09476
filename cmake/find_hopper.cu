// Succeeds if kernels can run here, and otherwise says why not.
#include <kittens/host/launch.cuh>

int main() {
    int sms = 0;
    const kittens::status found = kittens::count_sms(sms);
    if (!found.ok()) puts(found.message());
    return found.ok() ? 0 : 1;
}
