# cmake -DROOT=<the project> -DHEADERS=<paths> -DOUTPUT=<file.cpp> -P embed_headers.cmake
# Writes the source of `embedded_headers`, so that NVRTC needs no copy of the project at run time.
set(text "#include <map>\n#include <string>\nnamespace kittens::kernels {\n")
string(APPEND text "extern const std::map<std::string, std::string_view> embedded_headers = {\n")
foreach(path IN LISTS HEADERS)
    file(READ ${ROOT}/${path} contents)
    string(REGEX REPLACE "^kernels/" "kittens/kernels/" name ${path})
    string(REGEX REPLACE "^include/" "" name ${name})
    string(APPEND text "{\"${name}\", R\"embedded(${contents})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${text}};\n}\n")
