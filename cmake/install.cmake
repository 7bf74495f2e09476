# `cmake --install` and `cpack`, in the components headers, kernels and profiler. The first needs nothing built.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/kittens)

function(kittens_install component)
    install(TARGETS ${ARGN} EXPORT kittens-${component} COMPONENT ${component}
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(EXPORT kittens-${component} NAMESPACE kittens:: DESTINATION ${package_dir} COMPONENT ${component})
endfunction()

# What the tree reaches through a link is installed as files.
install(DIRECTORY include/kittens TYPE INCLUDE COMPONENT headers PATTERN kernels EXCLUDE)
install(DIRECTORY kernels DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/kittens COMPONENT headers
    FILES_MATCHING PATTERN *.cuh PATTERN *.h PATTERN prebuilt* EXCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/kittens COMPONENT headers)

write_basic_package_version_file(kittens-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/kittens-config.cmake cmake/usage.cmake ${PROJECT_BINARY_DIR}/kittens-config-version.cmake
    DESTINATION ${package_dir} COMPONENT headers)

kittens_install(headers kittens_headers)
kittens_install(kernels kittens_gpu kittens_sim)
if(KITTENS_BUILD_PROFILER)
    kittens_install(profiler kittens_profiler_gpu kittens_profiler_sim)
    install(TARGETS profiler_gpu profiler_sim COMPONENT profiler)
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES /\\.git/ ${PROJECT_BINARY_DIR}/)
set(CPACK_PACKAGE_NAME kittens)
set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
