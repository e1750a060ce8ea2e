#pragma once
#include <dlfcn.h>

// Calls a function that returns a status. One that the library lacks fails with -1.
template <class... Arguments>
int call(void* library, const char* name, Arguments... arguments) {
  void* function = library ? dlsym(library, name) : nullptr;
  return function ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1;
}
