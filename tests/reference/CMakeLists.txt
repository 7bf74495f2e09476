# The comparisons with PyTorch, on a Hopper if there is one and else on the simulator.
set(run [[python=${KITTENS_PYTHON:-python3}
"$python" -c 'import pytest, torch' || exit 77
exec "$python" -B -m pytest -p no:cacheprovider "$0"]])
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
list(TRANSFORM files REPLACE "^test_(.*)\\.py$" "\\1" OUTPUT_VARIABLE names)
foreach(name IN LISTS names)
    add_test(NAME pytorch.${name} COMMAND sh -c "${run}" ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
    set_tests_properties(pytorch.${name} PROPERTIES
        LABELS pytorch ENVIRONMENT KITTENS_BUILD_DIR=${PROJECT_BINARY_DIR} SKIP_RETURN_CODE 77 TIMEOUT 1800 COST 100)
endforeach()
