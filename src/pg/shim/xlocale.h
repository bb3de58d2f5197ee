// This empty file stands in for <xlocale.h>, which the headers of a server built against an old glibc
// include. Later versions of glibc have no such header, and declare its contents in <locale.h>.
