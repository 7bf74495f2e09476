# What a user of the headers needs from the toolkit and the CMake at hand. An installed package runs this again, so none
# of it is exported.
function(kittens_use_toolkit target)
    foreach(directory IN LISTS CUDAToolkit_INCLUDE_DIRS)
        target_include_directories(${target} SYSTEM INTERFACE
            $<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:CXX>:${directory}>>)
    endforeach()
    if(cuda_std_20 IN_LIST CMAKE_CUDA_COMPILE_FEATURES)
        target_compile_features(${target} INTERFACE $<BUILD_INTERFACE:cuda_std_20>)
    else() # CMake learnt nvcc's flag in 3.25.2
        target_compile_options(${target} INTERFACE $<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>>)
    endif()
endfunction()
