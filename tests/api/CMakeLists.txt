# Programs that every later release must still compile. Add to them, but never change what they already use. They are
# only compiled, as other suites test what the names do.
file(GLOB sources CONFIGURE_DEPENDS *.cu)
enable_language(C)
add_library(api OBJECT c_layout.c)
kittens_add_sources(api sim ON ${sources})
kittens_configure_target(api)
target_compile_options(api PRIVATE -O0)

foreach(check names excerpts links)
    kittens_add_python_test(api.${check} api check_docs.py ${check})
endforeach()
kittens_add_python_test(api.only_public_names_are_used api check_public_use.py)
