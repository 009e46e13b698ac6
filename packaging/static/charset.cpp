// libarchive converts a zip's names to the locale's charset, and drops those that it cannot. The
// locale C.UTF-8 is a set of files, which the host may lack or have in another glibc's format.

#include <langinfo.h>

extern "C" const char* __real_nl_langinfo(nl_item item);

extern "C" const char* __wrap_nl_langinfo(nl_item item) {
  return item == CODESET ? "UTF-8" : __real_nl_langinfo(item);
}
