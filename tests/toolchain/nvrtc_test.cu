// Device code includes no host header, so that `prepare` and the profiler can compile it at run time.
#include <kittens/kernels/registry/compiler.cuh>

#include <gtest/gtest.h>

#include <filesystem>

namespace kittens::test {

TEST(Nvrtc, ReadsEveryDeviceFolder) {
    namespace fs = std::filesystem;
    std::string source;
    for (const fs::path& file : fs::recursive_directory_iterator(KITTENS_KERNELS_DIRECTORY)) {
        if (file.parent_path().filename() != "device") continue;
        source += "#include <kittens/kernels/" + file.lexically_relative(KITTENS_KERNELS_DIRECTORY).string() + ">\n";
    }
    ASSERT_NE(source.find("gemm/device/kernel.cuh"), std::string::npos);
    kernels::cubin compiled;
    const status result = kernels::compile_kernel(source, {.cache = "nvrtc_test_cache"}, compiled);
    EXPECT_TRUE(result.ok()) << result.message();
}

}  // namespace kittens::test
