/* SPDX-License-Identifier: BSD-3-Clause */

/* Declaring CUnit tests, and checks that end a test and say what they saw. */
#ifndef TEST_CHECK_H
#define TEST_CHECK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/** Define a test. It joins the CUnit suite that is named after its file. */
#define TEST(name)                                                    \
	static void name(void);                                       \
	__attribute__((constructor)) static void declare_##name(void) \
	{                                                             \
		check_declare(__FILE__, __LINE__, #name, name);       \
	}                                                             \
	static void name(void)

/** Evaluate call, so that a failure inside it also names this line. */
#define HERE(call) (check_mark(__FILE__, __LINE__), call)

#define FAIL(...) check_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? check_pass() : FAIL("%s is false", #condition))

#define CHECK_RELATION(left, relation, right)                                                     \
	do {                                                                                      \
		int64_t left_ = (int64_t)(left);                                                  \
		int64_t right_ = (int64_t)(right);                                                \
		if (!(left_ relation right_))                                                     \
			FAIL("%s %s %s is false: they are %jd and %jd", #left, #relation, #right, \
			     (intmax_t)left_, (intmax_t)right_);                                  \
		check_pass();                                                                     \
	} while (0)
#define CHECK_EQ(left, right) CHECK_RELATION(left, ==, right)
#define CHECK_NE(left, right) CHECK_RELATION(left, !=, right)
#define CHECK_LE(left, right) CHECK_RELATION(left, <=, right)
#define CHECK_GE(left, right) CHECK_RELATION(left, >=, right)

#define CHECK_BYTES(actual, expected, bytes) \
	check_bytes(__FILE__, __LINE__, #actual, actual, expected, bytes)
#define CHECK_CONTAINS(text, part) check_contains(__FILE__, __LINE__, text, part)

/** What surrounds each test. */
struct fixture {
	/** Further checks on a test that has passed so far. */
	void (*verify)(void);
	/** Always runs, and must not fail. */
	void (*tear_down)(bool passed);
};

/**
 * Run the tests whose "FILE.NAME" contains one of the patterns, or all if there
 * are none. A pattern that starts with "^" excludes instead.
 *
 * @return The program's exit status: 77 if every test was skipped.
 */
int check_run(const struct fixture *fixture, char *const *patterns, int pattern_count);

/** End the test as skipped. */
_Noreturn void skip(const char *reason);

/** Run body on a thread other than the test's. Returns NULL, or its failure for free(). */
char *check_catch(void (*body)(void *), void *argument);

/* What the macros are made of. */
void check_declare(const char *file, int line, const char *name, void (*body)(void));
void check_mark(const char *file, int line);
void check_pass(void);
_Noreturn void check_fail(const char *file, int line, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void check_bytes(const char *file, int line, const char *name, const void *actual,
		 const void *expected, size_t bytes);
void check_contains(const char *file, int line, const char *text, const char *part);

#endif
