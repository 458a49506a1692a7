/* Segfold's C interface (C99). docs/operators.md says what each operator means.
 *
 * Tensors are borrowed DLTensors and the caller allocates every output. Each struct starts with
 * its own size, and zero is the default of every other field:
 *
 *   segfold_call call = {.size = sizeof call, .op = SEGFOLD_SEGMENT_MAX,
 *                        .inputs = {&data, &ids}, .outputs = {&out}, .num_segments = 4};
 *   if (segfold_run(&call, NULL) != SEGFOLD_OK) puts(segfold_last_error());
 *
 * Structs only grow at the end, so a program keeps working on a later library, and on an earlier
 * one while the fields that it lacks are zero.
 *
 * Every function may be called from several threads at once, and after fork(). */
#ifndef SEGFOLD_SEGFOLD_H_
#define SEGFOLD_SEGFOLD_H_

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SEGFOLD_API __attribute__((visibility("default")))
#define SEGFOLD_MAX_RANK 8

/* NOLINTBEGIN(modernize-*): this header is C. */

/* The numbers of statuses and operators never change. */
typedef enum segfold_status {
  SEGFOLD_OK = 0,
  SEGFOLD_INVALID_ARGUMENT = 1, /* A shape, device, pointer, option or workspace is wrong. */
  SEGFOLD_INVALID_TYPE = 2,     /* A tensor's element type is wrong. */
  SEGFOLD_INVALID_DATA = 3,     /* Ids, offsets, indices or a search table hold bad values. */
  SEGFOLD_LIMIT_EXCEEDED = 4,   /* The call is past a stated limit. */
  SEGFOLD_NOT_BUILT = 5,        /* This build leaves out the operator, type or device. */
  SEGFOLD_UNSUPPORTED = 6,      /* The forced variant cannot serve this call. */
  SEGFOLD_NO_DEVICE = 7,        /* There is no CUDA driver, or no such GPU. */
  SEGFOLD_DEVICE_ERROR = 8,     /* The CUDA driver reported a failure. */
  SEGFOLD_OUT_OF_MEMORY = 9,
  SEGFOLD_BAD_FILE = 10, /* A tuning file is missing, damaged or too new. */
  SEGFOLD_INTERNAL_ERROR = 11
} segfold_status;

typedef enum segfold_operator {
  /* inputs: data, ids. Needs num_segments. */
  SEGFOLD_UNSORTED_SEGMENT_MIN = 1,
  SEGFOLD_UNSORTED_SEGMENT_MAX = 2,
  SEGFOLD_UNSORTED_SEGMENT_SUM = 3,
  SEGFOLD_UNSORTED_SEGMENT_PROD = 4,
  SEGFOLD_UNSORTED_SEGMENT_MEAN = 5,
  /* inputs: data, non-decreasing ids, optional indices. Needs num_segments. */
  SEGFOLD_SEGMENT_MIN = 6,
  SEGFOLD_SEGMENT_MAX = 7,
  SEGFOLD_SEGMENT_SUM = 8,
  SEGFOLD_SEGMENT_PROD = 9,
  SEGFOLD_SEGMENT_MEAN = 10,
  /* inputs: data, non-decreasing offsets, optional indices. */
  SEGFOLD_CSR_SEGMENT_MIN = 11,
  SEGFOLD_CSR_SEGMENT_MAX = 12,
  SEGFOLD_CSR_SEGMENT_SUM = 13,
  SEGFOLD_CSR_SEGMENT_PROD = 14,
  SEGFOLD_CSR_SEGMENT_MEAN = 15,
  /* inputs: ids. outputs: order [number of ids], offsets [num_segments + 1], both int32. */
  SEGFOLD_GROUP_SEGMENTS = 16,
  /* inputs: x. Takes axes and keep_dims. The output is bool. */
  SEGFOLD_REDUCE_ANY = 17,
  SEGFOLD_REDUCE_ALL = 18,
  /* inputs: a, b. The output is int32 or int64, of shape [1]. */
  SEGFOLD_EQUAL_COUNT = 19,
  /* inputs: sorted, values. The output is int32 or int64, of the shape of values. */
  SEGFOLD_UPPER_BOUND = 20,
  SEGFOLD_LOWER_BOUND = 21,
  /* These have the inputs of their form, as above. var and std take ddof. */
  SEGFOLD_UNSORTED_SEGMENT_VAR = 22,
  SEGFOLD_SEGMENT_VAR = 23,
  SEGFOLD_CSR_SEGMENT_VAR = 24,
  SEGFOLD_UNSORTED_SEGMENT_STD = 25,
  SEGFOLD_SEGMENT_STD = 26,
  SEGFOLD_CSR_SEGMENT_STD = 27,
  SEGFOLD_UNSORTED_SEGMENT_LOGSUMEXP = 28,
  SEGFOLD_SEGMENT_LOGSUMEXP = 29,
  SEGFOLD_CSR_SEGMENT_LOGSUMEXP = 30,
  SEGFOLD_UNSORTED_SEGMENT_FIRST = 31,
  SEGFOLD_SEGMENT_FIRST = 32,
  SEGFOLD_CSR_SEGMENT_FIRST = 33,
  SEGFOLD_UNSORTED_SEGMENT_LAST = 34,
  SEGFOLD_SEGMENT_LAST = 35,
  SEGFOLD_CSR_SEGMENT_LAST = 36,
  /* The output is int32 or int64. */
  SEGFOLD_UNSORTED_SEGMENT_ARGMIN = 37,
  SEGFOLD_SEGMENT_ARGMIN = 38,
  SEGFOLD_CSR_SEGMENT_ARGMIN = 39,
  SEGFOLD_UNSORTED_SEGMENT_ARGMAX = 40,
  SEGFOLD_SEGMENT_ARGMAX = 41,
  SEGFOLD_CSR_SEGMENT_ARGMAX = 42,
  /* The output has the shape of data, or of data[indices]. */
  SEGFOLD_UNSORTED_SEGMENT_SOFTMAX = 43,
  SEGFOLD_SEGMENT_SOFTMAX = 44,
  SEGFOLD_CSR_SEGMENT_SOFTMAX = 45,
  SEGFOLD_UNSORTED_SEGMENT_LOG_SOFTMAX = 46,
  SEGFOLD_SEGMENT_LOG_SOFTMAX = 47,
  SEGFOLD_CSR_SEGMENT_LOG_SOFTMAX = 48,
  /* inputs: ids. Needs num_segments. The output is int32 or int64. */
  SEGFOLD_SEGMENT_SIZES = 49,
  /* inputs: values, ids. */
  SEGFOLD_GATHER_SEGMENTS = 50,
  /* inputs: keys. outputs: the distinct keys, with room for all, and int32 ids. Needs count. */
  SEGFOLD_UNIQUE = 51,
  /* Each takes its forward call's arguments, and upstream. Those of min, max, var, std, softmax
   * and log_softmax also need result. outputs: the gradients of data and of any weights. A sum or a
   * mean leaves out one that is null. */
  SEGFOLD_UNSORTED_SEGMENT_MIN_BACKWARD = 52,
  SEGFOLD_SEGMENT_MIN_BACKWARD = 53,
  SEGFOLD_CSR_SEGMENT_MIN_BACKWARD = 54,
  SEGFOLD_UNSORTED_SEGMENT_MAX_BACKWARD = 55,
  SEGFOLD_SEGMENT_MAX_BACKWARD = 56,
  SEGFOLD_CSR_SEGMENT_MAX_BACKWARD = 57,
  SEGFOLD_UNSORTED_SEGMENT_SUM_BACKWARD = 58,
  SEGFOLD_SEGMENT_SUM_BACKWARD = 59,
  SEGFOLD_CSR_SEGMENT_SUM_BACKWARD = 60,
  SEGFOLD_UNSORTED_SEGMENT_PROD_BACKWARD = 61,
  SEGFOLD_SEGMENT_PROD_BACKWARD = 62,
  SEGFOLD_CSR_SEGMENT_PROD_BACKWARD = 63,
  SEGFOLD_UNSORTED_SEGMENT_MEAN_BACKWARD = 64,
  SEGFOLD_SEGMENT_MEAN_BACKWARD = 65,
  SEGFOLD_CSR_SEGMENT_MEAN_BACKWARD = 66,
  SEGFOLD_UNSORTED_SEGMENT_VAR_BACKWARD = 67,
  SEGFOLD_SEGMENT_VAR_BACKWARD = 68,
  SEGFOLD_CSR_SEGMENT_VAR_BACKWARD = 69,
  SEGFOLD_UNSORTED_SEGMENT_STD_BACKWARD = 70,
  SEGFOLD_SEGMENT_STD_BACKWARD = 71,
  SEGFOLD_CSR_SEGMENT_STD_BACKWARD = 72,
  SEGFOLD_UNSORTED_SEGMENT_LOGSUMEXP_BACKWARD = 73,
  SEGFOLD_SEGMENT_LOGSUMEXP_BACKWARD = 74,
  SEGFOLD_CSR_SEGMENT_LOGSUMEXP_BACKWARD = 75,
  SEGFOLD_UNSORTED_SEGMENT_FIRST_BACKWARD = 76,
  SEGFOLD_SEGMENT_FIRST_BACKWARD = 77,
  SEGFOLD_CSR_SEGMENT_FIRST_BACKWARD = 78,
  SEGFOLD_UNSORTED_SEGMENT_LAST_BACKWARD = 79,
  SEGFOLD_SEGMENT_LAST_BACKWARD = 80,
  SEGFOLD_CSR_SEGMENT_LAST_BACKWARD = 81,
  SEGFOLD_UNSORTED_SEGMENT_SOFTMAX_BACKWARD = 82,
  SEGFOLD_SEGMENT_SOFTMAX_BACKWARD = 83,
  SEGFOLD_CSR_SEGMENT_SOFTMAX_BACKWARD = 84,
  SEGFOLD_UNSORTED_SEGMENT_LOG_SOFTMAX_BACKWARD = 85,
  SEGFOLD_SEGMENT_LOG_SOFTMAX_BACKWARD = 86,
  SEGFOLD_CSR_SEGMENT_LOG_SOFTMAX_BACKWARD = 87,
  SEGFOLD_GATHER_SEGMENTS_BACKWARD = 88,
  /* quantile takes q. Integers give float64. */
  SEGFOLD_UNSORTED_SEGMENT_MEDIAN = 89,
  SEGFOLD_SEGMENT_MEDIAN = 90,
  SEGFOLD_CSR_SEGMENT_MEDIAN = 91,
  SEGFOLD_UNSORTED_SEGMENT_QUANTILE = 92,
  SEGFOLD_SEGMENT_QUANTILE = 93,
  SEGFOLD_CSR_SEGMENT_QUANTILE = 94,
  /* The output has the shape of data, or of data[indices]. cumsum takes exclusive and reverse, and
   * rank gives int32 or int64. */
  SEGFOLD_UNSORTED_SEGMENT_CUMSUM = 95,
  SEGFOLD_SEGMENT_CUMSUM = 96,
  SEGFOLD_CSR_SEGMENT_CUMSUM = 97,
  SEGFOLD_UNSORTED_SEGMENT_RANK = 98,
  SEGFOLD_SEGMENT_RANK = 99,
  SEGFOLD_CSR_SEGMENT_RANK = 100,
  SEGFOLD_UNSORTED_SEGMENT_MEDIAN_BACKWARD = 101,
  SEGFOLD_SEGMENT_MEDIAN_BACKWARD = 102,
  SEGFOLD_CSR_SEGMENT_MEDIAN_BACKWARD = 103,
  SEGFOLD_UNSORTED_SEGMENT_QUANTILE_BACKWARD = 104,
  SEGFOLD_SEGMENT_QUANTILE_BACKWARD = 105,
  SEGFOLD_CSR_SEGMENT_QUANTILE_BACKWARD = 106,
  SEGFOLD_UNSORTED_SEGMENT_CUMSUM_BACKWARD = 107,
  SEGFOLD_SEGMENT_CUMSUM_BACKWARD = 108,
  SEGFOLD_CSR_SEGMENT_CUMSUM_BACKWARD = 109
} segfold_operator;

/* What is computed, and on what. All tensors are on one device: kDLCPU or kDLCUDA. */
typedef struct segfold_call {
  size_t size; /* sizeof(segfold_call) */
  int32_t op;  /* a segfold_operator */
  const DLTensor* inputs[3];
  const DLTensor* outputs[2];
  int64_t num_segments;
  const int32_t* axes; /* Negative axes count from the end. */
  int32_t num_axes;    /* 0 reduces every axis. */
  int32_t keep_dims;
  void* stream; /* The CUstream or cudaStream_t to run on. */
  /* The rest are for operators with segments. */
  int64_t axis;             /* Where the rows lie. 0: right after the batches. */
  int64_t batch_dims;       /* The leading axes of data and ids that are batches. */
  const DLTensor* weights;  /* Optional, for a sum or a mean: one for each id or index. */
  const DLTensor* result;   /* For a backward operator: the forward call's output... */
  const DLTensor* upstream; /* ...and the gradient of that. */
  const DLTensor* count;    /* An output of unique: int32 [1], the number of distinct keys. */
} segfold_call;

typedef enum segfold_scalar_kind {
  SEGFOLD_SCALAR_NONE = 0,
  SEGFOLD_SCALAR_FLOAT = 1,
  SEGFOLD_SCALAR_INT = 2,
  SEGFOLD_SCALAR_UINT = 3
} segfold_scalar_kind;

/* A number. It is rounded to a float type; one that the data's type cannot hold is an error. */
typedef struct segfold_scalar {
  int32_t kind; /* a segfold_scalar_kind, which names the member that is set */
  union {
    double f;
    int64_t i;
    uint64_t u;
  } value;
} segfold_scalar;

/* A named kernel's id, with what group_segments made of it. With `offsets` alone, segment i is rows
 * offsets[i] to offsets[i + 1] - 1. With `ids` alone, the call groups them. */
typedef struct segfold_ids {
  const DLTensor* ids;
  const DLTensor* order;
  const DLTensor* offsets;
} segfold_ids;

typedef struct segfold_tuning segfold_tuning;
typedef struct segfold_prepared segfold_prepared;

/* Threads that the host lends, so that Segfold's own do not compete with them for the cores.
 * For each parallel step, `run` calls work(job) on about `threads` threads, the caller's among
 * them, and returns once those calls have. Any number of calls will do, at once or in turn: those
 * too many return at once, and the caller does whatever is left. Results do not depend on it. */
typedef struct segfold_pool {
  void (*run)(void* context, int32_t threads, void (*work)(void* job), void* job);
  void* context; /* A prepared operator keeps it. */
} segfold_pool;

/* How it is computed. A null pointer to options means every default. */
typedef struct segfold_options {
  size_t size;                  /* sizeof(segfold_options) */
  segfold_scalar empty_value;   /* The result for an empty segment. */
  int32_t skip_nan;             /* Segment operators ignore NaN. */
  int32_t validate;             /* Also report unsorted tables; on CUDA, wait and check values. */
  int32_t nondeterministic;     /* Permit float atomics. */
  int32_t threads;              /* At most this many CPU threads. 0: segfold_get_threads(). */
  const char* variant;          /* Force a variant. Their names may change in any release. */
  const segfold_tuning* tuning; /* Null: the file that SEGFOLD_TUNING names, if it is set. */
  int64_t ddof;                 /* var and std divide by the number of rows less this. */
  segfold_pool pool;            /* With a null `run`, Segfold uses its own threads. */
  int64_t drop_large_ids;       /* An id at or above num_segments drops its row, and is no error. */
  double q;                     /* The share of a quantile, from 0 to 1. */
  int32_t exclusive;            /* A row's cumsum leaves that row out. */
  int32_t reverse;              /* A cumsum runs from each segment's last row. */
} segfold_options;

/* The message of this thread's latest failure. It lasts until the thread's next failure. */
SEGFOLD_API const char* segfold_last_error(void);

/* "MAJOR.MINOR.PATCH". */
SEGFOLD_API const char* segfold_version(void);

/* Such as "segment_max". Null for a number that is no operator; they count up from 1. */
SEGFOLD_API const char* segfold_operator_name(int32_t op);

/* Eager: runs one call, which finds its own scratch memory. On CUDA it is stream-ordered. */
SEGFOLD_API segfold_status segfold_run(const segfold_call* call, const segfold_options* options);

/* The shape of output number `index`. Looks at no data pointer and at no output. */
SEGFOLD_API segfold_status segfold_output_shape(const segfold_call* call, int32_t index,
                                                int32_t* rank, int64_t shape[SEGFOLD_MAX_RANK]);

/* On CUDA, bad ids, offsets and indices are reported by the first later call that sees the fault.
 * This waits for the stream, or with NULL for all work on the GPUs in use, and reports any. */
SEGFOLD_API segfold_status segfold_check(void* stream);

/* The largest id + 1, or 0 if no id is above -1. On CUDA it waits for the stream. */
SEGFOLD_API segfold_status segfold_count_segments(const DLTensor* ids, void* stream,
                                                  int64_t* num_segments);

/* Prepared: fixes the operator, element types, device, options, thread count and tuning, and loads
 * the CUDA modules. Only those are read from `call`: shapes and data pointers are ignored. */
SEGFOLD_API segfold_status segfold_prepare(const segfold_call* call, const segfold_options* options,
                                           segfold_prepared** prepared);

/* The workspace that serves `call`, and every call of that layout with no larger extent. It depends
 * on the alignment of the data pointers, which may be null, and never on values. */
SEGFOLD_API segfold_status segfold_workspace_size(const segfold_prepared* prepared,
                                                  const segfold_call* call, size_t* bytes);

/* Runs with the caller's workspace, on the tensors' device and of any alignment. Unless `validate`
 * is set, it neither allocates device memory nor waits, so a CUDA graph can capture it. */
SEGFOLD_API segfold_status segfold_run_prepared(const segfold_prepared* prepared,
                                                const segfold_call* call, void* workspace,
                                                size_t workspace_bytes);

SEGFOLD_API void segfold_prepared_free(segfold_prepared* prepared);

/* The default thread count: at first SEGFOLD_THREADS, OMP_NUM_THREADS, or else the cores that this
 * process's affinity and CPU quota allow. Setting 0 returns to that. */
SEGFOLD_API segfold_status segfold_set_threads(int32_t threads);
SEGFOLD_API int32_t segfold_get_threads(void);

/* Reads a file written by `segfold tune`. Prepared operators keep what they need of it. */
SEGFOLD_API segfold_status segfold_tuning_load(const char* path, segfold_tuning** tuning);
SEGFOLD_API void segfold_tuning_free(segfold_tuning* tuning);

typedef struct segfold_explanation {
  size_t size;          /* sizeof(segfold_explanation) */
  const char* variant;  /* Lasts as long as the library. */
  const char* reason;   /* For people. Lasts until this thread's next segfold_explain. */
  size_t scratch_bytes; /* What the eager call would allocate. */
} segfold_explanation;

/* Says how segfold_run would serve the call, without running it. Data pointers may be null: it
 * reads no values. A large run on a CPU samples its ids, and where skew or runs would lead it to
 * another variant, the reason names that too, and scratch_bytes is the most of any. */
SEGFOLD_API segfold_status segfold_explain(const segfold_call* call, const segfold_options* options,
                                           segfold_explanation* explanation);

/* Variant number `index` for an operator and the type of its first input, or null past the last.
 * A sum or a product that is given a wider output has that type's variants instead. CPU variants
 * that this processor cannot run are left out. `description` may be null. */
SEGFOLD_API const char* segfold_variant_name(int32_t op, DLDataType type, int32_t device_type,
                                             int32_t index, const char** description);

/* NOLINTEND(modernize-*) */

#ifdef __cplusplus
}
#endif

#endif /* SEGFOLD_SEGFOLD_H_ */
