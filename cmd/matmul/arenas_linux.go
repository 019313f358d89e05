//go:build cgo

package main

/*
#include <malloc.h>
#include <sys/resource.h>

// glibc's malloc sets aside 64 MiB of addresses for each thread that uses it. Under ulimit -v, threads that start
// after the memory has been planned would take what the matrices were to have. This runs before Go starts any.
__attribute__((constructor)) static void limit_arenas(void) {
#ifdef M_ARENA_MAX
	struct rlimit limit;
	if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
		mallopt(M_ARENA_MAX, 1);
	}
#endif
}
*/
import "C"
