// The small things that differ between systems. They are in posix/ and windows/, as are the system's own parts of the
// classes in this folder. All text is UTF-8.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>

namespace tovrin::os {

std::string variable(const char* name);  // empty if it is unset
std::filesystem::path home_folder();     // empty if it is unknown, as is the next
std::filesystem::path program_path();

std::string description();  // such as "Linux 6.1.0 x86_64"

// What the system says where there is no /proc or /sys to read.
std::string cpu_name();
size_t first_cpu_of_core(size_t cpu);
uint64_t memory_bytes();

// glibc spreads threads over up to eight heaps a core, and each comes to keep as much as its largest request took.
// With a thread for each connection, a server then keeps growing. This is a program's choice, not a library's, and
// is made before its threads start. It does nothing with other C libraries.
void share_one_heap();

// Those that can fail set errno.
bool may_write(const std::filesystem::path& path);
std::FILE* open_stream(const std::filesystem::path& path, const char* mode);
void set_permissions(std::FILE* stream, std::filesystem::perms permissions);
void start_sync(std::FILE* stream);
bool sync(std::FILE* stream);

// A file in the folder of `name` that has no name until give_name(), or null if the system has no such thing.
std::FILE* open_nameless(const std::filesystem::path& name);
bool give_name(std::FILE* stream, const std::filesystem::path& name);

// Drivers leave threads and exit handlers behind, so no library is ever closed. After a null, library_problem() says
// why.
void* open_library(const std::string& name);
void* find_symbol(void* library, const char* name);
std::string library_problem();

}  // namespace tovrin::os
