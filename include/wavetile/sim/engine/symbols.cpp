// dladdr alone knows only exported functions, and kernels rarely are. nm knows all, and is there
// wherever a compiler can link.
#include "symbols.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <sstream>

namespace wavetile::sim::detail {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// One line for each: its address in the file, a letter for its kind, and its name.
std::string symbols_of(const link_map& module) {
  // The main program has no name.
  const File file(std::fopen(*module.l_name == '\0' ? "/proc/self/exe" : module.l_name, "re"),
                  std::fclose);
  if (!file) return {};
  // By its descriptor, so that the shell sees no path that would need quoting.
  std::ostringstream command;
  command << "nm --no-sort --defined-only /proc/" << getpid() << "/fd/" << fileno(file.get())
          << " 2>/dev/null";
  // NOLINTNEXTLINE(bugprone-command-processor): only two numbers vary
  const File nm(popen(command.str().c_str(), "re"), pclose);
  std::string symbols;
  for (char block[4096]; nm && std::fgets(block, sizeof block, nm.get()) != nullptr;)
    symbols += block;
  return symbols;
}

std::string demangled(const std::string& name) {
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : name;
}

}  // namespace

std::string function_name(const void* function) {
  Dl_info unused{};
  link_map* module = nullptr;
  if (dladdr1(function, &unused, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) != 0) {
    std::istringstream symbols(symbols_of(*module));
    std::uintptr_t address = 0;
    char kind = 0;
    for (std::string name; std::getline(symbols >> std::hex >> address >> kind >> std::ws, name);) {
      if (module->l_addr + address == reinterpret_cast<std::uintptr_t>(function))
        return demangled(name);
    }
  }
  return (std::ostringstream() << function).str();
}

}  // namespace wavetile::sim::detail
