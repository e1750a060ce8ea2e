// cuBLASLt's plain product, with a bias, ReLU or GELU. It has one algorithm.
#pragma once
#include "cublas_v2.h"

typedef struct cublasLtContext* cublasLtHandle_t;
enum cublasLtEpilogue_t {
  CUBLASLT_EPILOGUE_DEFAULT = 1,
  CUBLASLT_EPILOGUE_RELU = 2,
  CUBLASLT_EPILOGUE_BIAS = 4,
  CUBLASLT_EPILOGUE_RELU_BIAS = 6,
  CUBLASLT_EPILOGUE_GELU = 32,
  CUBLASLT_EPILOGUE_GELU_BIAS = 36
};
enum cublasLtOrder_t { CUBLASLT_ORDER_COL, CUBLASLT_ORDER_ROW };
// Each indexes its descriptor's settings.
enum cublasLtMatmulDescAttributes_t {
  CUBLASLT_MATMUL_DESC_SCALE_TYPE,
  CUBLASLT_MATMUL_DESC_TRANSA,
  CUBLASLT_MATMUL_DESC_TRANSB,
  CUBLASLT_MATMUL_DESC_EPILOGUE,
  CUBLASLT_MATMUL_DESC_BIAS_POINTER,
  CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE
};
enum cublasLtMatrixLayoutAttribute_t {
  CUBLASLT_MATRIX_LAYOUT_TYPE,
  CUBLASLT_MATRIX_LAYOUT_ROWS,
  CUBLASLT_MATRIX_LAYOUT_COLS,
  CUBLASLT_MATRIX_LAYOUT_LD,
  CUBLASLT_MATRIX_LAYOUT_ORDER,
  CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
  CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET
};
enum cublasLtMatmulPreferenceAttributes_t { CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES };

namespace kw_cpu::blas {

template <class Attribute>
struct Descriptor {
  i64 settings[8];
  i64 operator[](Attribute which) const { return settings[which]; }
};

}  // namespace kw_cpu::blas

#define KW_DESCRIPTOR(NAME, ATTRIBUTE)                                                        \
  typedef kw_cpu::blas::Descriptor<ATTRIBUTE>* cublasLt##NAME##_t;                            \
  inline cublasStatus_t cublasLt##NAME##SetAttribute(cublasLt##NAME##_t own, ATTRIBUTE which, \
                                                     const void* value, size_t bytes) {       \
    if (bytes != 4 && bytes != 8) return CUBLAS_STATUS_INVALID_VALUE;                         \
    own->settings[which] = bytes == 4 ? *(const int*)value : *(const kw_cpu::i64*)value;      \
    return CUBLAS_STATUS_SUCCESS;                                                             \
  }                                                                                           \
  inline cublasStatus_t cublasLt##NAME##Destroy(cublasLt##NAME##_t own) {                     \
    return delete own, CUBLAS_STATUS_SUCCESS;                                                 \
  }
KW_DESCRIPTOR(MatmulDesc, cublasLtMatmulDescAttributes_t)
KW_DESCRIPTOR(MatrixLayout, cublasLtMatrixLayoutAttribute_t)
KW_DESCRIPTOR(MatmulPreference, cublasLtMatmulPreferenceAttributes_t)
#undef KW_DESCRIPTOR

namespace kw_cpu::blas {

template <class Attribute, class... A>
cublasStatus_t create(Descriptor<Attribute>** own, A... settings) {
  return *own = new Descriptor<Attribute>{{i64(settings)...}}, CUBLAS_STATUS_SUCCESS;
}

// One matrix of a batch, as the product sees it.
struct Operand : Matrix {
  i64 rows, columns;

  Operand(const void* start, cublasLtMatrixLayout_t layout, i64 batch, bool transposes = false) {
    const auto& of = *layout;
    const bool by_rows = of[CUBLASLT_MATRIX_LAYOUT_ORDER] == CUBLASLT_ORDER_ROW;
    static_cast<Matrix&>(*this) =
        matrix(start, cudaDataType(of[CUBLASLT_MATRIX_LAYOUT_TYPE]), of[CUBLASLT_MATRIX_LAYOUT_LD],
               cublasOperation_t(by_rows != transposes));
    offset = batch * of[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET];
    rows = of[CUBLASLT_MATRIX_LAYOUT_ROWS], columns = of[CUBLASLT_MATRIX_LAYOUT_COLS];
    if (transposes) std::swap(rows, columns);
  }
};

inline double activated(double x, i64 epilogue) {
  if (epilogue & CUBLASLT_EPILOGUE_RELU) return fmax(x, 0.0);
  if (epilogue & CUBLASLT_EPILOGUE_GELU)
    return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
  return x;
}

}  // namespace kw_cpu::blas

inline cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return *handle = cublasLtHandle_t(1), CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasLtDestroy(cublasLtHandle_t) { return CUBLAS_STATUS_SUCCESS; }
inline cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* own, cublasComputeType_t,
                                               cudaDataType scale) {
  return kw_cpu::blas::create(own, scale, CUBLAS_OP_N, CUBLAS_OP_N, CUBLASLT_EPILOGUE_DEFAULT, 0,
                              -1);
}
inline cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* own, cudaDataType type,
                                                 uint64_t rows, uint64_t columns, int64_t ld) {
  return kw_cpu::blas::create(own, type, rows, columns, ld, CUBLASLT_ORDER_COL, 1);
}
inline cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* own) {
  return kw_cpu::blas::create(own);
}

struct cublasLtMatmulAlgo_t {
  uint64_t data[8];
};
struct cublasLtMatmulHeuristicResult_t {
  cublasLtMatmulAlgo_t algo;
  size_t workspaceSize;
  cublasStatus_t state;
  float wavesCount;
};
inline cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                                     cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                                     cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                                     cublasLtMatmulPreference_t, int,
                                                     cublasLtMatmulHeuristicResult_t* results,
                                                     int* count) {
  return *results = {}, *count = 1, CUBLAS_STATUS_SUCCESS;
}

inline cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t product,
                                     const void* alpha, const void* a,
                                     cublasLtMatrixLayout_t a_layout, const void* b,
                                     cublasLtMatrixLayout_t b_layout, const void* beta,
                                     const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                                     cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t*,
                                     void*, size_t, cudaStream_t) {
  using namespace kw_cpu::blas;
  using kw_cpu::i64;
  const kw_cpu::LibraryCall call;
  const auto& how = *product;
  const auto factor = [&](const void* value) {
    return matrix(value, cudaDataType(how[CUBLASLT_MATMUL_DESC_SCALE_TYPE]), 0).get(0, 0);
  };
  const i64 epilogue = how[CUBLASLT_MATMUL_DESC_EPILOGUE],
            bias_type = how[CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE];
  for (i64 batch = 0; batch < (*d_layout)[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT]; ++batch) {
    const Operand left(a, a_layout, batch, how[CUBLASLT_MATMUL_DESC_TRANSA]),
        right(b, b_layout, batch, how[CUBLASLT_MATMUL_DESC_TRANSB]), added(c, c_layout, batch),
        result(d, d_layout, batch);
    const i64 m = result.rows, n = result.columns;
    if (left.rows != m || right.columns != n || left.columns != right.rows)
      return CUBLAS_STATUS_INVALID_VALUE;
    const Matrix bias = matrix((const void*)how[CUBLASLT_MATMUL_DESC_BIAS_POINTER],
                               bias_type < 0 ? result.type : cudaDataType(bias_type), 0);
    std::vector<double> sums(m * n);
    multiply(m, n, left.columns, factor(alpha), left, right, 0, matrix(sums.data(), CUDA_R_64F, m));
    for (i64 at = 0; at < m * n; ++at) {
      if (factor(beta)) sums[at] += factor(beta) * added.get(at % m, at / m);
      if (epilogue & CUBLASLT_EPILOGUE_BIAS) sums[at] += bias.get(at % m, 0);
      result.set(at % m, at / m, activated(sums[at], epilogue));
    }
  }
  return CUBLAS_STATUS_SUCCESS;
}
