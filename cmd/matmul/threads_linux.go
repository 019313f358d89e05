//go:build cgo

package main

/*
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

// Under "ulimit -s unlimited", as is usual on clusters, glibc gives a thread only 2 MiB of stack. NCCL's start needs 8 on
// large NVLink domains, and a blocking one runs on a thread of ours. This runs before Go starts any.
__attribute__((constructor)) static void widen_stacks(void) {
	struct rlimit limit;
	pthread_attr_t defaults;
	if (getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY && pthread_attr_init(&defaults) == 0) {
		pthread_attr_setstacksize(&defaults, 8 << 20);
		pthread_setattr_default_np(&defaults);
		pthread_attr_destroy(&defaults);
	}
}

// glibc reserves 64 MiB of address space for each thread's malloc. Under "ulimit -v", threads that start after a job was found
// to fit would take its room, and Go would end the process.
__attribute__((constructor)) static void share_one_arena(void) {
#ifdef M_ARENA_MAX
	struct rlimit limit;
	if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) mallopt(M_ARENA_MAX, 1);
#endif
}
*/
import "C"
