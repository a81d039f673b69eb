# For wheels: glibc 2.17, with the compilers that scripts/install_toolchain.sh installs. PLUMB_WHEEL_FOR is x86_64 or
# aarch64.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES PLUMB_WHEEL_FOR)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${PLUMB_WHEEL_FOR})
set(tools ${CMAKE_CURRENT_LIST_DIR}/../../.cache/toolchains/manylinux/bin/${PLUMB_WHEEL_FOR}-conda-linux-gnu)
set(CMAKE_C_COMPILER ${tools}-gcc)
set(CMAKE_CXX_COMPILER ${tools}-g++)
# The module's exceptions pass through nanobind's backend, so the two must share the system's unwinder.
set(CMAKE_MODULE_LINKER_FLAGS_INIT "-static-libstdc++ -pthread")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc -pthread")
