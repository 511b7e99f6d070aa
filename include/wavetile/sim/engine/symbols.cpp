// dladdr alone knows only exported functions, and kernels rarely are.
#include "symbols.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <elf.h>
#include <sys/auxv.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <sstream>
#include <vector>

namespace wavetile::sim::detail {
namespace {

template <class T>
std::vector<T> read_table(std::ifstream& file, std::uint64_t offset, std::uint64_t bytes) {
  std::vector<T> table(bytes / sizeof(T));
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(table.data()),
            static_cast<std::streamsize>(table.size() * sizeof(T)));
  if (!file) table.clear();
  return table;
}

std::string mangled_name(const void* function) {
  Dl_info module{};
  Dl_info program{};
  if (dladdr(function, &module) == 0) return {};
  // The main program is known by the name it was started with, which need not be a path.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  dladdr(reinterpret_cast<const void*>(getauxval(AT_PHDR)), &program);
  std::ifstream file(module.dli_fbase == program.dli_fbase ? "/proc/self/exe" : module.dli_fname,
                     std::ios::binary);
  const auto headers = read_table<Elf64_Ehdr>(file, 0, sizeof(Elf64_Ehdr));
  if (headers.empty()) return {};
  const Elf64_Ehdr& header = headers.front();
  const std::uintptr_t base =
      header.e_type == ET_DYN ? reinterpret_cast<std::uintptr_t>(module.dli_fbase) : 0;

  const auto sections =
      read_table<Elf64_Shdr>(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_SYMTAB) continue;
    for (const auto& symbol : read_table<Elf64_Sym>(file, section.sh_offset, section.sh_size)) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC ||
          base + symbol.st_value != reinterpret_cast<std::uintptr_t>(function)) {
        continue;
      }
      std::string name;
      file.seekg(
          static_cast<std::streamoff>(sections.at(section.sh_link).sh_offset + symbol.st_name));
      std::getline(file, name, '\0');
      return name;
    }
  }
  return {};
}

}  // namespace

std::string function_name(const void* function) {
  const std::string mangled = mangled_name(function);
  if (mangled.empty()) return (std::ostringstream() << function).str();
  const std::unique_ptr<char, void (*)(void*)> readable(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), std::free);
  return readable ? readable.get() : mangled;
}

}  // namespace wavetile::sim::detail
