// Plain bodies for the cuBLAS calls that programs use as a reference. Sums are made in double.
#pragma once
#define CUBLAS_API_H_
#define CUBLAS_V2_H_
#include <vector>

#include "cuda_bf16.h"

enum cublasStatus_t {
  CUBLAS_STATUS_SUCCESS = 0,
  CUBLAS_STATUS_NOT_INITIALIZED = 1,
  CUBLAS_STATUS_ALLOC_FAILED = 3,
  CUBLAS_STATUS_INVALID_VALUE = 7,
  CUBLAS_STATUS_ARCH_MISMATCH = 8,
  CUBLAS_STATUS_MAPPING_ERROR = 11,
  CUBLAS_STATUS_EXECUTION_FAILED = 13,
  CUBLAS_STATUS_INTERNAL_ERROR = 14,
  CUBLAS_STATUS_NOT_SUPPORTED = 15,
  CUBLAS_STATUS_LICENSE_ERROR = 16,
};
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C };
enum cublasMath_t {
  CUBLAS_DEFAULT_MATH,
  CUBLAS_TENSOR_OP_MATH,
  CUBLAS_PEDANTIC_MATH,
  CUBLAS_TF32_TENSOR_OP_MATH
};
enum cublasAtomicsMode_t { CUBLAS_ATOMICS_NOT_ALLOWED, CUBLAS_ATOMICS_ALLOWED };
enum cublasPointerMode_t { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE };
enum cublasGemmAlgo_t {
  CUBLAS_GEMM_DFALT = -1,
  CUBLAS_GEMM_DEFAULT = -1,
  CUBLAS_GEMM_ALGO0,
  CUBLAS_GEMM_ALGO1,
  CUBLAS_GEMM_ALGO2,
  CUBLAS_GEMM_ALGO3,
  CUBLAS_GEMM_ALGO4,
  CUBLAS_GEMM_ALGO5,
  CUBLAS_GEMM_ALGO6,
  CUBLAS_GEMM_ALGO7,
  CUBLAS_GEMM_ALGO8,
  CUBLAS_GEMM_ALGO9,
  CUBLAS_GEMM_ALGO10,
  CUBLAS_GEMM_ALGO11,
  CUBLAS_GEMM_ALGO12,
  CUBLAS_GEMM_ALGO13,
  CUBLAS_GEMM_ALGO14,
  CUBLAS_GEMM_ALGO15,
  CUBLAS_GEMM_ALGO16,
  CUBLAS_GEMM_ALGO17,
  CUBLAS_GEMM_ALGO18,
  CUBLAS_GEMM_ALGO19,
  CUBLAS_GEMM_ALGO20,
  CUBLAS_GEMM_ALGO21,
  CUBLAS_GEMM_ALGO22,
  CUBLAS_GEMM_ALGO23,
  CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99,
  CUBLAS_GEMM_DFALT_TENSOR_OP = 99,
  CUBLAS_GEMM_ALGO0_TENSOR_OP,
  CUBLAS_GEMM_ALGO1_TENSOR_OP,
  CUBLAS_GEMM_ALGO2_TENSOR_OP,
  CUBLAS_GEMM_ALGO3_TENSOR_OP,
  CUBLAS_GEMM_ALGO4_TENSOR_OP,
  CUBLAS_GEMM_ALGO5_TENSOR_OP,
  CUBLAS_GEMM_ALGO6_TENSOR_OP,
  CUBLAS_GEMM_ALGO7_TENSOR_OP,
  CUBLAS_GEMM_ALGO8_TENSOR_OP,
  CUBLAS_GEMM_ALGO9_TENSOR_OP,
  CUBLAS_GEMM_ALGO10_TENSOR_OP,
  CUBLAS_GEMM_ALGO11_TENSOR_OP,
  CUBLAS_GEMM_ALGO12_TENSOR_OP,
  CUBLAS_GEMM_ALGO13_TENSOR_OP,
  CUBLAS_GEMM_ALGO14_TENSOR_OP,
  CUBLAS_GEMM_ALGO15_TENSOR_OP
};
enum cublasComputeType_t {
  CUBLAS_COMPUTE_16F = 64,
  CUBLAS_COMPUTE_16F_PEDANTIC,
  CUBLAS_COMPUTE_32F = 68,
  CUBLAS_COMPUTE_32F_PEDANTIC,
  CUBLAS_COMPUTE_64F,
  CUBLAS_COMPUTE_32I = 72,
  CUBLAS_COMPUTE_32F_FAST_16F = 74,
  CUBLAS_COMPUTE_32F_FAST_16BF,
  CUBLAS_COMPUTE_32F_FAST_TF32,
};
typedef struct cublasContext* cublasHandle_t;

inline cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return *handle = cublasHandle_t(1), CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasGetVersion(cublasHandle_t, int* version) {
  return *version = 120800, CUBLAS_STATUS_SUCCESS;
}
#define KW_SETTING(NAME)                              \
  template <class... A>                               \
  cublasStatus_t cublas##NAME(cublasHandle_t, A...) { \
    return CUBLAS_STATUS_SUCCESS;                     \
  }
KW_SETTING(Destroy)
KW_SETTING(SetStream)
KW_SETTING(SetMathMode)
KW_SETTING(SetPointerMode)
KW_SETTING(SetWorkspace)
KW_SETTING(SetAtomicsMode)
#undef KW_SETTING
inline const char* cublasGetStatusString(cublasStatus_t status) {
  return status ? "the operation failed" : "the operation completed successfully";
}
inline const char* cublasGetStatusName(cublasStatus_t status) {
  return status ? "CUBLAS_STATUS_INVALID_VALUE" : "CUBLAS_STATUS_SUCCESS";
}

KW_THIN cublasStatus_t cublasSetMatrix(int rows, int columns, size_t bytes, const void* from,
                                       int from_ld, void* to, int to_ld) {
  return cudaMemcpy2D(to, to_ld * bytes, from, from_ld * bytes, rows * bytes, columns,
                      cudaMemcpyDefault)
             ? CUBLAS_STATUS_MAPPING_ERROR
             : CUBLAS_STATUS_SUCCESS;
}
KW_THIN cublasStatus_t cublasSetVector(int n, size_t bytes, const void* from, int from_step,
                                       void* to, int to_step) {
  return cublasSetMatrix(1, n, bytes, from, from_step, to, to_step);
}
#define cublasGetMatrix cublasSetMatrix
#define cublasGetVector cublasSetVector

namespace kw_cpu::blas {

template <class T>
constexpr cudaDataType TYPE = sizeof(T) == 8   ? CUDA_R_64F
                              : sizeof(T) == 4 ? CUDA_R_32F
                                               : CUDA_R_16F;

// A strided matrix of any element type.
struct Matrix {
  const void* data;
  cudaDataType type;
  i64 row_step, column_step, offset = 0;

  KW_UNWATCHED double get(i64 row, i64 column) const {
    const i64 i = offset + row * row_step + column * column_step;
    switch (type) {
      case CUDA_R_32F: return static_cast<const float*>(data)[i];
      case CUDA_R_64F: return static_cast<const double*>(data)[i];
      case CUDA_R_16F: return widen<Format::F16>(static_cast<const u16*>(data)[i]);
      case CUDA_R_16BF: return widen<Format::BF16>(static_cast<const u16*>(data)[i]);
      case CUDA_R_8I: return static_cast<const signed char*>(data)[i];
      case CUDA_R_32I: return static_cast<const int*>(data)[i];
      default: unsupported("this element type in cuBLAS");
    }
  }

  void set(i64 row, i64 column, double value) const {
    const i64 i = offset + row * row_step + column * column_step;
    if (type == CUDA_R_32F)
      ((float*)data)[i] = value;
    else if (type == CUDA_R_64F)
      ((double*)data)[i] = value;
    else if (type == CUDA_R_32I)
      ((int*)data)[i] = value;
    else
      ((u16*)data)[i] =
          type == CUDA_R_16F ? narrow<Format::F16>(value) : narrow<Format::BF16>(value);
  }
};

inline Matrix matrix(const void* data, cudaDataType type, i64 ld,
                     cublasOperation_t op = CUBLAS_OP_N) {
  return {data, type, op ? ld : 1, op ? 1 : ld};
}
template <class T>
Matrix vector(const T* data, i64 step) {
  return {data, TYPE<T>, step, 0};
}
template <class T>
double scalar(const T* value) {
  return vector(value, 0).get(0, 0);
}

KW_UNWATCHED void add_product(double* sums, const double* a, const double* column, i64 m, i64 k) {
  for (i64 p = 0; p < k; ++p) {
    for (i64 i = 0; i < m; ++i) sums[i] += a[p * m + i] * column[p];
  }
}

inline cublasStatus_t multiply(i64 m, i64 n, i64 k, double alpha, Matrix a, Matrix b, double beta,
                               Matrix c) {
  const LibraryCall call;
  std::vector<double> packed(m * k), column(k);
  for (i64 i = 0; i < m * k; ++i) packed[i] = a.get(i % m, i / m);
  for (i64 j = 0; j < n; ++j) {
    std::vector<double> sums(m);
    for (i64 p = 0; p < k; ++p) column[p] = b.get(p, j);
    add_product(sums.data(), packed.data(), column.data(), m, k);
    for (i64 i = 0; i < m; ++i) c.set(i, j, alpha * sums[i] + (beta ? beta * c.get(i, j) : 0));
  }
  return CUBLAS_STATUS_SUCCESS;
}

inline cudaDataType scale_type(int compute) {
  if (compute < CUBLAS_COMPUTE_16F) return cudaDataType(compute);
  return compute < CUBLAS_COMPUTE_32F    ? CUDA_R_16F
         : compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F
         : compute == CUBLAS_COMPUTE_32I ? CUDA_R_32I
                                         : CUDA_R_32F;
}

// y = alpha x + beta y, as a product with the number 1.
template <class T>
cublasStatus_t combine(int n, double alpha, const T* x, int x_step, double beta, T* y, int y_step) {
  const double one = 1;
  return multiply(n, 1, 1, alpha, vector(x, x_step), vector(&one, 0), beta, vector(y, y_step));
}

// A matrix whose factor is 0 is not read.
inline cublasStatus_t add(i64 m, i64 n, double alpha, Matrix a, double beta, Matrix b, Matrix c) {
  const LibraryCall call;
  for (i64 j = 0; j < n; ++j) {
    for (i64 i = 0; i < m; ++i)
      c.set(i, j, (alpha ? alpha * a.get(i, j) : 0) + (beta ? beta * b.get(i, j) : 0));
  }
  return CUBLAS_STATUS_SUCCESS;
}

// The first element of the greatest size, or with a `sign` of -1 the least. They count from 1.
template <class T>
cublasStatus_t find_extreme(i64 n, const T* x, i64 step, int sign, int* result) {
  const LibraryCall call;
  i64 best = 0;
  for (i64 i = 1; i < n; ++i) {
    if (sign * fabs(x[i * step]) > sign * fabs(x[best * step])) best = i;
  }
  return *result = n > 0 ? best + 1 : 0, CUBLAS_STATUS_SUCCESS;
}

}  // namespace kw_cpu::blas

#define KW_PRODUCT \
  cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k
inline cublasStatus_t cublasGemmStridedBatchedEx(KW_PRODUCT, const void* alpha, const void* a,
                                                 cudaDataType a_type, int lda, long long a_stride,
                                                 const void* b, cudaDataType b_type, int ldb,
                                                 long long b_stride, const void* beta, void* c,
                                                 cudaDataType c_type, int ldc, long long c_stride,
                                                 int batches, int compute, int = 0) {
  using namespace kw_cpu::blas;
  if (m < 0 || n < 0 || k < 0 || lda < (op_a ? k : m) || ldb < (op_b ? n : k) || ldc < m)
    return CUBLAS_STATUS_INVALID_VALUE;
  Matrix left = matrix(a, a_type, lda, op_a), right = matrix(b, b_type, ldb, op_b),
         result = matrix(c, c_type, ldc);
  for (int i = 0; i < batches;
       ++i, left.offset += a_stride, right.offset += b_stride, result.offset += c_stride) {
    multiply(m, n, k, matrix(alpha, scale_type(compute), 0).get(0, 0), left, right,
             matrix(beta, scale_type(compute), 0).get(0, 0), result);
  }
  return CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasGemmEx(KW_PRODUCT, const void* alpha, const void* a,
                                   cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
                                   int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                                   int compute = CUDA_R_32F, int = 0) {
  return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, 0, b,
                                    b_type, ldb, 0, beta, c, c_type, ldc, 0, 1, compute);
}
#define cublasSgemmEx cublasGemmEx

inline cublasStatus_t cublasGemmBatchedEx(KW_PRODUCT, const void* alpha, const void* const* a,
                                          cudaDataType a_type, int lda, const void* const* b,
                                          cudaDataType b_type, int ldb, const void* beta,
                                          void* const* c, cudaDataType c_type, int ldc, int batches,
                                          int compute, int = 0) {
  const kw_cpu::LibraryCall call;
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
  for (int i = 0; i < batches && !status; ++i)
    status = cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a[i], a_type, lda, b[i], b_type, ldb,
                          beta, c[i], c_type, ldc, compute);
  return status;
}

#define KW_GEMM(LETTER, T)                                                                         \
  inline cublasStatus_t cublas##LETTER##gemmStridedBatched(                                        \
      KW_PRODUCT, const T* alpha, const T* a, int lda, long long a_stride, const T* b, int ldb,    \
      long long b_stride, const T* beta, T* c, int ldc, long long c_stride, int batches) {         \
    constexpr cudaDataType TYPE = kw_cpu::blas::TYPE<T>;                                           \
    return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, TYPE, lda, a_stride,  \
                                      b, TYPE, ldb, b_stride, beta, c, TYPE, ldc, c_stride,        \
                                      batches, TYPE);                                              \
  }                                                                                                \
  inline cublasStatus_t cublas##LETTER##gemm(KW_PRODUCT, const T* alpha, const T* a, int lda,      \
                                             const T* b, int ldb, const T* beta, T* c, int ldc) {  \
    return cublas##LETTER##gemmStridedBatched(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b,    \
                                              ldb, 0, beta, c, ldc, 0, 1);                         \
  }                                                                                                \
  inline cublasStatus_t cublas##LETTER##gemmBatched(                                               \
      KW_PRODUCT, const T* alpha, const T* const* a, int lda, const T* const* b, int ldb,          \
      const T* beta, T* const* c, int ldc, int batches) {                                          \
    constexpr cudaDataType TYPE = kw_cpu::blas::TYPE<T>;                                           \
    return cublasGemmBatchedEx(handle, op_a, op_b, m, n, k, alpha, (const void* const*)a, TYPE,    \
                               lda, (const void* const*)b, TYPE, ldb, beta, (void* const*)c, TYPE, \
                               ldc, batches, TYPE);                                                \
  }
#define KW_VECTORS(LETTER, SMALL, T)                                                              \
  inline cublasStatus_t cublas##LETTER##gemv(cublasHandle_t, cublasOperation_t op, int m, int n,  \
                                             const T* alpha, const T* a, int lda, const T* x,     \
                                             int x_step, const T* beta, T* y, int y_step) {       \
    using namespace kw_cpu::blas;                                                                 \
    if (m < 0 || n < 0 || lda < m) return CUBLAS_STATUS_INVALID_VALUE;                            \
    return multiply(op ? n : m, 1, op ? m : n, scalar(alpha), matrix(a, TYPE<T>, lda, op),        \
                    kw_cpu::blas::vector(x, x_step), scalar(beta),                                \
                    kw_cpu::blas::vector(y, y_step));                                             \
  }                                                                                               \
  inline cublasStatus_t cublas##LETTER##axpy(cublasHandle_t, int n, const T* alpha, const T* x,   \
                                             int x_step, T* y, int y_step) {                      \
    return kw_cpu::blas::combine(n, kw_cpu::blas::scalar(alpha), x, x_step, 1, y, y_step);        \
  }                                                                                               \
  inline cublasStatus_t cublas##LETTER##scal(cublasHandle_t, int n, const T* alpha, T* x,         \
                                             int step) {                                          \
    return kw_cpu::blas::combine(n, kw_cpu::blas::scalar(alpha), x, step, 0, x, step);            \
  }                                                                                               \
  inline cublasStatus_t cublas##LETTER##copy(cublasHandle_t, int n, const T* x, int x_step, T* y, \
                                             int y_step) {                                        \
    return kw_cpu::blas::combine(n, 1, x, x_step, 0, y, y_step);                                  \
  }                                                                                               \
  inline cublasStatus_t cublas##LETTER##dot(cublasHandle_t, int n, const T* x, int x_step,        \
                                            const T* y, int y_step, T* result) {                  \
    namespace blas = kw_cpu::blas;                                                                \
    return blas::multiply(1, 1, n, 1, blas::matrix(x, blas::TYPE<T>, x_step),                     \
                          blas::vector(y, y_step), 0, blas::vector(result, 1));                   \
  }                                                                                               \
  inline cublasStatus_t cublas##LETTER##nrm2(cublasHandle_t handle, int n, const T* x, int step,  \
                                             T* result) {                                         \
    const kw_cpu::LibraryCall call;                                                               \
    cublas##LETTER##dot(handle, n, x, step, x, step, result);                                     \
    return *result = sqrt(*result), CUBLAS_STATUS_SUCCESS;                                        \
  }                                                                                               \
  inline cublasStatus_t cublas##LETTER##asum(cublasHandle_t, int n, const T* x, int step,         \
                                             T* result) {                                         \
    const kw_cpu::LibraryCall call;                                                               \
    double sum = 0;                                                                               \
    for (int i = 0; i < n; ++i) sum += fabs(x[size_t(i) * step]);                                 \
    return *result = sum, CUBLAS_STATUS_SUCCESS;                                                  \
  }                                                                                               \
  inline cublasStatus_t cublasI##SMALL##amax(cublasHandle_t, int n, const T* x, int step,         \
                                             int* result) {                                       \
    return kw_cpu::blas::find_extreme(n, x, step, 1, result);                                     \
  }                                                                                               \
  inline cublasStatus_t cublasI##SMALL##amin(cublasHandle_t, int n, const T* x, int step,         \
                                             int* result) {                                       \
    return kw_cpu::blas::find_extreme(n, x, step, -1, result);                                    \
  }                                                                                               \
  inline cublasStatus_t cublas##LETTER##ger(cublasHandle_t, int m, int n, const T* alpha,         \
                                            const T* x, int x_step, const T* y, int y_step, T* a, \
                                            int lda) {                                            \
    namespace blas = kw_cpu::blas;                                                                \
    return blas::multiply(m, n, 1, blas::scalar(alpha), blas::vector(x, x_step),                  \
                          blas::matrix(y, blas::TYPE<T>, y_step), 1,                              \
                          blas::matrix(a, blas::TYPE<T>, lda));                                   \
  }                                                                                               \
  inline cublasStatus_t cublas##LETTER##geam(                                                     \
      cublasHandle_t, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,               \
      const T* alpha, const T* a, int lda, const T* beta, const T* b, int ldb, T* c, int ldc) {   \
    using namespace kw_cpu::blas;                                                                 \
    return add(m, n, scalar(alpha), matrix(a, TYPE<T>, lda, op_a), scalar(beta),                  \
               matrix(b, TYPE<T>, ldb, op_b), matrix(c, TYPE<T>, ldc));                           \
  }
KW_GEMM(S, float)
KW_GEMM(D, double)
KW_GEMM(H, __half)
KW_VECTORS(S, s, float)
KW_VECTORS(D, d, double)
#undef KW_GEMM
#undef KW_VECTORS
#undef KW_PRODUCT

// The names that the real header's macros stand for.
#define cublasCreate_v2 cublasCreate
#define cublasDestroy_v2 cublasDestroy
#define cublasSetStream_v2 cublasSetStream
#define cublasSgemm_v2 cublasSgemm
#define cublasDgemm_v2 cublasDgemm
#define cublasSgemv_v2 cublasSgemv
#define cublasSaxpy_v2 cublasSaxpy
