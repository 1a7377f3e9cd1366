// Replaces operator new and operator delete in the command. mimalloc allocates faster than glibc,
// and requests huge pages, which avoids most page faults.
#include <mimalloc-new-delete.h>
