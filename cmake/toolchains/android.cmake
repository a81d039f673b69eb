# 64-bit Android 9 or later, with the NDK at $ANDROID_NDK_HOME.
set(ndk_toolchain "$ENV{ANDROID_NDK_HOME}/build/cmake/android.toolchain.cmake")
if(NOT EXISTS "${ndk_toolchain}")
  message(FATAL_ERROR "Set ANDROID_NDK_HOME to the folder of Android's NDK, release 26 or later.")
endif()
set(ANDROID_ABI arm64-v8a)
set(ANDROID_PLATFORM android-28)
include("${ndk_toolchain}")
