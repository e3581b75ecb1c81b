/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * placement CPU CPU: print a cache line's round trip between two CPUs, in nanoseconds.
 * A hypervisor may move them between sharing a cache and not, which changes every result.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
	LAPS = 15,
	TRIPS_PER_LAP = 1000
};

/* Odd while the far CPU has it. Relaxed: it guards no other data. */
static _Alignas(128) atomic_int ball;

static void await_ball(int value)
{
	while (atomic_load_explicit(&ball, memory_order_relaxed) != value)
		;
}

static void *return_balls(void *unused)
{
	for (int value = 1; value < 2 * LAPS * TRIPS_PER_LAP; value += 2) {
		await_ball(value);
		atomic_store_explicit(&ball, value + 1, memory_order_relaxed);
	}
	return unused;
}

static long time_lap_ns(int lap)
{
	struct timespec start;
	struct timespec end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (int trip = lap * TRIPS_PER_LAP; trip < (lap + 1) * TRIPS_PER_LAP; trip++) {
		atomic_store_explicit(&ball, 2 * trip + 1, memory_order_relaxed);
		await_ball(2 * trip + 2);
	}
	clock_gettime(CLOCK_MONOTONIC, &end);
	return (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec;
}

static int move_to(const char *cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(strtoul(cpu, NULL, 10), &only);
	return pthread_setaffinity_np(pthread_self(), sizeof(only), &only);
}

static int shorter(const void *left, const void *right)
{
	long difference = *(const long *)left - *(const long *)right;

	return (difference > 0) - (difference < 0);
}

int main(int argc, char **argv)
{
	long laps_ns[LAPS];
	pthread_t far;

	if (argc != 3 || strcmp(argv[1], argv[2]) == 0) {
		fputs("usage: placement CPU OTHER-CPU\n", stderr);
		return 2;
	}

	/* The new thread inherits the CPU that this one then leaves. */
	int error = move_to(argv[2]);

	if (error == 0)
		error = pthread_create(&far, NULL, return_balls, NULL);
	if (error == 0)
		error = move_to(argv[1]);
	if (error != 0) {
		fprintf(stderr, "placement: can't use those CPUs: %s\n", strerror(error));
		return 1;
	}
	for (int lap = 0; lap < LAPS; lap++)
		laps_ns[lap] = time_lap_ns(lap);
	pthread_join(far, NULL);
	qsort(laps_ns, LAPS, sizeof(laps_ns[0]), shorter);
	printf("%ld\n", laps_ns[LAPS / 2] / TRIPS_PER_LAP);
	return 0;
}
