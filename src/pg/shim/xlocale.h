// If the server was built against an old glibc, its headers include <xlocale.h>. This empty file replaces
// that header. Later versions of glibc have no such header, and declare its contents in <locale.h>.
