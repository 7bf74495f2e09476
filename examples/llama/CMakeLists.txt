# The host compiler builds the command line and the checkpoint's reader once, for both back ends.
add_library(llama_host OBJECT)
kittens_add_sources(llama_host sim ON checkpoint.cpp options.cpp)
kittens_configure_target(llama_host)
target_link_libraries(llama_host PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_options(llama_host PRIVATE -O0) # those two libraries are slow to optimise

kittens_add_executable(llama SOURCES main.cu KERNELS)
foreach(back_end gpu sim)
    target_sources(llama_${back_end} PRIVATE $<TARGET_OBJECTS:llama_host>)
endforeach()
