// On Windows the server has a struct stat of its own, and expects to be the first to include the system's.
#define stat microsoft_native_stat
#define fstat microsoft_native_fstat
#include <sys/stat.h>
#undef stat
#undef fstat
