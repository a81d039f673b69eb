#include "runtime/platform/program.h"

#include <fcntl.h>
#include <io.h>

#include <cstdio>
#include <cstdlib>
#include <exception>

#include "runtime/platform/windows/win32.h"

// After windows.h.
#include <shellapi.h>

namespace plumb {

void quit(std::string_view message) {
  _write(_fileno(stderr), message.data(), static_cast<unsigned>(message.size()));
  _exit(2);
}

std::vector<std::string> start_program(int /*argc*/, const char* const* /*argv*/) {
  std::set_terminate([] { quit("error: out of memory, or a fault in Plumb\n"); });
  static const UINT usual_code_page = GetConsoleOutputCP();
  SetConsoleOutputCP(CP_UTF8);
  std::atexit([] { SetConsoleOutputCP(usual_code_page); });
  _setmode(_fileno(stdout), _O_BINARY);

  // Those of `main` have lost whatever the user's code page lacks.
  int count = 0;
  wchar_t** wide = CommandLineToArgvW(GetCommandLineW(), &count);
  std::vector<std::string> arguments;
  for (int i = 0; i < count; ++i) arguments.push_back(to_utf8(wide[i]));
  LocalFree(wide);
  return arguments;
}

std::string program_path() {
  constexpr DWORD longest = 32768;
  std::wstring path(longest, 0);
  path.resize(GetModuleFileNameW(nullptr, path.data(), longest));
  return to_utf8(path);
}

}  // namespace plumb
