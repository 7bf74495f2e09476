# The system's CLI11 and nlohmann-json if there are any, else downloads.
include(FetchContent)

FetchContent_Declare(CLI11
    GIT_REPOSITORY https://github.com/CLIUtils/CLI11.git
    GIT_TAG v2.4.2
    GIT_SHALLOW ON
    GIT_SUBMODULES ""
    SYSTEM
    FIND_PACKAGE_ARGS 2.1)
FetchContent_Declare(nlohmann_json
    URL https://github.com/nlohmann/json/releases/download/v3.11.3/json.tar.xz
    SYSTEM
    FIND_PACKAGE_ARGS 3.10)
FetchContent_MakeAvailable(CLI11 nlohmann_json)
