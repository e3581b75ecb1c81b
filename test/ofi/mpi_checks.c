/* SPDX-License-Identifier: BSD-3-Clause */

/* An ordinary MPI program that checks two-sided, collective and one-sided calls. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__LINE__, #condition))

enum {
	LONGEST = 1 << 18, /* In ints, as is the next. */
	WINDOW = 1 << 14,
	UNEXPECTED = 200,
	ADDS = 10,
};

static int rank;
static int ranks;
static int left;
static int right;
static int out[LONGEST];
static int in[LONGEST];

static void give_up(int line, const char *condition)
{
	fprintf(stderr, "rank %d, line %d: %s is false\n", rank, line, condition);
	MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static void fill(int *values, int count, int seed)
{
	for (int i = 0; i < count; i++)
		values[i] = seed + 31 * i;
}

static void verify(const int *values, int count, int seed)
{
	for (int i = 0; i < count; i++)
		REQUIRE(values[i] == seed + 31 * i);
}

static void pass_round_the_ring(void)
{
	for (int count = 1; count <= LONGEST; count *= 8) {
		fill(out, count, rank + count);
		MPI_Sendrecv(out, count, MPI_INT, right, 1, in, count, MPI_INT, left, 1,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		verify(in, count, left + count);
	}
}

static void match_out_of_order(void)
{
	MPI_Request requests[UNEXPECTED + 1];
	MPI_Message message;
	MPI_Status status;
	int value;

	fill(out, WINDOW, 0);
	for (int i = 0; i < UNEXPECTED; i++)
		MPI_Issend(&out[i], 1, MPI_INT, right, i, MPI_COMM_WORLD, &requests[i]);
	/* Not synchronous: Open MPI 4.1 never confirms one of those that MPI_Mrecv() takes. */
	MPI_Isend(out, WINDOW, MPI_INT, right, UNEXPECTED, MPI_COMM_WORLD, &requests[UNEXPECTED]);
	MPI_Mprobe(MPI_ANY_SOURCE, UNEXPECTED, MPI_COMM_WORLD, &message, &status);
	MPI_Get_count(&status, MPI_INT, &value);
	REQUIRE(status.MPI_SOURCE == left && value == WINDOW);
	MPI_Mrecv(in, WINDOW, MPI_INT, &message, &status);
	verify(in, WINDOW, 0);
	for (int i = UNEXPECTED - 1; i >= UNEXPECTED / 2; i--) {
		MPI_Recv(&value, 1, MPI_INT, left, i, MPI_COMM_WORLD, &status);
		REQUIRE(value == out[i]);
	}
	for (int i = 0; i < UNEXPECTED / 2; i++) {
		MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
		REQUIRE(status.MPI_TAG == i && value == out[i]);
	}
	for (int i = 0; i <= UNEXPECTED; i++)
		MPI_Wait(&requests[i], &status);

	MPI_Irecv(&value, 1, MPI_INT, left, UNEXPECTED + 1, MPI_COMM_WORLD, &requests[0]);
	MPI_Cancel(&requests[0]);
	MPI_Wait(&requests[0], &status);
	MPI_Test_cancelled(&status, &value);
	REQUIRE(value);
}

static void work_together(void)
{
	fill(in, WINDOW, rank);
	MPI_Bcast(in, WINDOW, MPI_INT, ranks - 1, MPI_COMM_WORLD);
	verify(in, WINDOW, ranks - 1);

	fill(out, WINDOW, rank);
	MPI_Allreduce(out, in, WINDOW, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < WINDOW; i++)
		REQUIRE(in[i] == ranks * (ranks - 1) / 2 + ranks * 31 * i);

	fill(out, ranks * WINDOW, rank);
	MPI_Alltoall(out, WINDOW, MPI_INT, in, WINDOW, MPI_INT, MPI_COMM_WORLD);
	for (int from = 0; from < ranks; from++)
		verify(&in[(size_t)from * WINDOW], WINDOW, from + 31 * rank * WINDOW);
}

static void reach_into_windows(void)
{
	const int one = 1;
	MPI_Win window;
	MPI_Info hints;
	int *memory;
	int old = -1;

	/* Without this, MPICH 5.0 sends its atomics as messages. */
	MPI_Info_create(&hints);
	MPI_Info_set(hints, "accumulate_ops", "same_op");
	MPI_Win_allocate((WINDOW + 2) * sizeof(int), sizeof(int), hints, MPI_COMM_WORLD, &memory,
			 &window);
	MPI_Info_free(&hints);
	memory[WINDOW] = memory[WINDOW + 1] = 0;
	fill(out, WINDOW, rank);
	MPI_Win_fence(0, window);
	MPI_Put(out, WINDOW, MPI_INT, right, 0, WINDOW, MPI_INT, window);
	MPI_Win_fence(0, window);
	verify(memory, WINDOW, left);
	MPI_Get(in, WINDOW, MPI_INT, right, 0, WINDOW, MPI_INT, window);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	verify(in, WINDOW, rank);

	MPI_Win_lock_all(0, window);
	for (int i = 0; i < ADDS; i++)
		MPI_Accumulate(&one, 1, MPI_INT, 0, WINDOW, 1, MPI_INT, MPI_SUM, window);
	MPI_Compare_and_swap(&one, &(int){0}, &old, MPI_INT, 0, WINDOW + 1, window);
	MPI_Win_flush(0, window);

	int winners = old == 0;

	MPI_Allreduce(MPI_IN_PLACE, &winners, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	REQUIRE(winners == 1);
	MPI_Fetch_and_op(&one, &old, MPI_INT, 0, WINDOW, MPI_NO_OP, window);
	MPI_Win_unlock_all(window);
	REQUIRE(old == ranks * ADDS);
	MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	REQUIRE(ranks <= LONGEST / WINDOW);
	left = (rank + ranks - 1) % ranks;
	right = (rank + 1) % ranks;
	pass_round_the_ring();
	match_out_of_order();
	work_together();
	reach_into_windows();
	return MPI_Finalize();
}
