// The Windows build includes this before every file of server code. PostgreSQL's win32_port.h defines its own
// struct stat and fstat(), and gives the system's versions other names when it includes <sys/stat.h>. Our C++
// headers may include <sys/stat.h> before that, so this file does the same renaming first.
#define stat microsoft_native_stat
#define fstat microsoft_native_fstat
#include <sys/stat.h>
#undef stat
#undef fstat
