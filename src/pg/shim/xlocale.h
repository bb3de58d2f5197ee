// A server built against an old glibc includes this header. Newer ones declare the same in <locale.h>.
