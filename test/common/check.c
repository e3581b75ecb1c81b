/* SPDX-License-Identifier: BSD-3-Clause */

/* Runs the declared tests through CUnit, and counts them. */
#include "check.h"

#include <CUnit/CUnit.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"

enum {
	MAX_TESTS = 512,
	EXIT_SKIPPED = 77
};

struct test {
	char suite[32];
	const char *name;
	void (*body)(void);
	int line;
};

/* The main thread's, as CUnit is. */
static struct test tests[MAX_TESTS];
static size_t test_count;
static const struct test *running;
static const struct fixture *running_fixture;
static const char *skip_reason;

/* Where a failure or a skip lands. */
static _Thread_local jmp_buf landing;
static _Thread_local bool on_main_thread;
static _Thread_local char failure[1024];
static _Thread_local const char *marked_file;
static _Thread_local int marked_line;

void check_declare(const char *file, int line, const char *name, void (*body)(void))
{
	if (test_count == MAX_TESTS)
		abort();

	struct test *test = &tests[test_count++];
	const char *base = basename(file);

	*test = (struct test){.name = name, .body = body, .line = line};
	snprintf(test->suite, sizeof(test->suite), "%.*s", (int)strcspn(base, "."), base);
}

void check_mark(const char *file, int line)
{
	marked_file = file;
	marked_line = line;
}

void check_pass(void)
{
	if (on_main_thread)
		CU_PASS(check);
}

void check_fail(const char *file, int line, const char *format, ...)
{
	char what[768];
	char after[128] = "";
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	if (marked_file != NULL && strcmp(marked_file, file) != 0)
		snprintf(after, sizeof(after), " (at or after %s:%d)", basename(marked_file),
			 marked_line);
	snprintf(failure, sizeof(failure), "%s:%d: %s%s", basename(file), line, what, after);
	longjmp(landing, 1);
}

void check_bytes(const char *file, int line, const char *name, const void *actual,
		 const void *expected, size_t bytes)
{
	const uint8_t *got = actual;
	const uint8_t *want = expected;

	if (memcmp(got, want, bytes) != 0)
		for (size_t i = 0; i < bytes; i++)
			if (got[i] != want[i])
				check_fail(file, line, "byte %zu of %zu in %s is %#x, not %#x", i,
					   bytes, name, got[i], want[i]);
	check_pass();
}

void check_contains(const char *file, int line, const char *text, const char *part)
{
	if (strstr(text, part) == NULL)
		check_fail(file, line, "\"%s\" lacks \"%s\"", text, part);
	check_pass();
}

void skip(const char *reason)
{
	skip_reason = reason;
	longjmp(landing, 1);
}

char *check_catch(void (*body)(void *), void *argument)
{
	if (setjmp(landing) != 0)
		return strdup(failure);
	body(argument);
	return NULL;
}

static void run_body(void)
{
	failure[0] = '\0';
	marked_file = NULL;
	skip_reason = NULL;
	if (setjmp(landing) == 0) {
		running->body();
		marked_file = NULL;
		running_fixture->verify();
	}
	running_fixture->tear_down(failure[0] == '\0');
	CU_ASSERT(failure[0] == '\0');
}

static int by_suite_and_line(const void *left, const void *right)
{
	const struct test *a = left;
	const struct test *b = right;
	int order = strcmp(a->suite, b->suite);

	return order != 0 ? order : a->line - b->line;
}

static bool is_selected(const char *name, char *const *patterns, int pattern_count)
{
	bool any_wanted = false;
	bool wanted = false;

	for (int i = 0; i < pattern_count; i++) {
		if (patterns[i][0] != '^') {
			any_wanted = true;
			wanted |= strstr(name, patterns[i]) != NULL;
		} else if (strstr(name, patterns[i] + 1) != NULL) {
			return false;
		}
	}
	return wanted || !any_wanted;
}

static bool run_in_cunit(const struct test *test)
{
	CU_pSuite suite = CU_get_suite(test->suite);

	if (suite == NULL)
		suite = CU_add_suite(test->suite, NULL, NULL);
	running = test;
	return CU_run_test(suite, CU_add_test(suite, test->name, run_body)) == CUE_SUCCESS &&
	       CU_get_number_of_failures() == 0;
}

int check_run(const struct fixture *fixture, char *const *patterns, int pattern_count)
{
	unsigned passed = 0;
	unsigned failed = 0;
	unsigned skipped = 0;

	if (CU_initialize_registry() != CUE_SUCCESS)
		return EXIT_FAILURE;
	on_main_thread = true;
	running_fixture = fixture;
	qsort(tests, test_count, sizeof(tests[0]), by_suite_and_line);

	for (const struct test *test = tests; test < tests + test_count; test++) {
		char name[160];
		uint64_t start_ns = now_ns();

		snprintf(name, sizeof(name), "%.31s.%s", test->suite, test->name);
		if (!is_selected(name, patterns, pattern_count))
			continue;
		/* The name goes out first, in case the test crashes or hangs. */
		printf("%-84s ", name);
		fflush(stdout);
		if (!run_in_cunit(test)) {
			printf("FAILED\n    %s\n", failure);
			failed++;
		} else if (skip_reason != NULL) {
			printf("skipped: %s\n", skip_reason);
			skipped++;
		} else {
			printf("ok %5ju ms\n", (uintmax_t)ms_since(start_ns));
			passed++;
		}
	}
	CU_cleanup_registry();
	printf("%u passed, %u failed, %u skipped\n", passed, failed, skipped);
	/* A leak check at exit would end the process before it flushes. */
	fflush(stdout);
	if (failed > 0)
		return EXIT_FAILURE;
	return passed > 0 ? EXIT_SUCCESS : EXIT_SKIPPED;
}
