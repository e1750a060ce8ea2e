/** Kernels' names, as compilers and profilers print them. */
import { clip } from './text.ts';

const UNNAMED = /^void |\(anonymous namespace\)::|<unnamed>::/g;
const SHORT_ENOUGH = 72;

/** Without parameters, template arguments and namespaces, which one export prints and another does not. */
export const bareName = (kernel: string): string =>
  kernel.replace(UNNAMED, '').split(/[<(]/)[0]!.split('::').at(-1)!.trim();

/** A name that fits a line. Of a template's arguments it keeps the words that tell instances apart. */
export function shortName(kernel: string): string {
  if (kernel.length <= SHORT_ENOUGH) return kernel;
  const bare = bareName(kernel);
  const rest = kernel.slice(kernel.indexOf(bare) + bare.length, 4000);
  if (!rest.startsWith('<')) return clip(bare || kernel, SHORT_ENOUGH + 20);
  const words = rest
    .replace(UNNAMED, '')
    .replace(/\((?:unsigned )?(?:int|long|bool)\)|\b\w+::/g, '')
    .match(/\w+/g);
  const telling = (words ?? []).filter(
    (word) =>
      !/^(lambda|operator|const|unsigned|gpu_kernel_impl\w*|TensorIterator\w*|[Aa]rray|char|T\d+|\dul)$/.test(
        word,
      ),
  );
  return clip(`${bare}<${[...new Set(telling)].join(', ')}>`, SHORT_ENOUGH);
}

const FROM_A_LIBRARY =
  /^(nvjet_|sm\d+_x?mma|(kepler|maxwell|volta|turing|ampere|hopper)_\w*(gemm|cudnn|gemv|conv)|cudnn_|Cijk_|nccl[A-Z]|fmha_cutlass|triton_(poi|red|per|tem|for)_|cutlass_\d\d_)|\b(at::native|at::cuda|at_cuda_detail|cublas\w*|cudnn|cusparse|cusolver|cufft|pytorch_flash|cub|thrust)::|cutlass::Kernel2?<cutlass_|\b(gemv2[NT]_kernel|gemvx::kernel|gemmSN_|splitKreduce_kernel)/;

/** Nsight Compute leaves outer namespaces out, so these are known by their own names. */
const KNOWN_BY_NAME =
  /^(at|native|c10)::|^((vectorized|unrolled)_elementwise_kernel|(index|_scatter_gather)_elementwise_kernel|distribution_elementwise_\w+|softmax_warp_(for|back)ward|cunn_\w+|vectorized_layer_norm_kernel|multi_tensor_apply_kernel|CatArrayBatchedCopy\w*|indexSelect(Large|Small)Index|fused_dropout_kernel\w*|Device[A-Z]\w+Kernel|implicit_convolve_\w+|(nchwToNhwc|nhwcToNchw)Kernel)$/;
/** Users have kernels of these names too, but not with PyTorch's types. */
const KNOWN_BY_TYPES =
  /^(elementwise|reduce)_kernel<.*(\b(at|native|c10)::|ReduceOp<|gpu_kernel_impl)|^Kernel2?<cutlass_\d\d_/;

/** Whether it is a vendor's or a framework's, which its user can neither edit nor rebuild. */
export function isLibraryKernel(kernel: string): boolean {
  const name = kernel.replace(UNNAMED, '');
  // Only its own name counts: a user's template may take a library's types.
  const own = name.startsWith('cutlass::Kernel') ? name : name.split(/[<(]/)[0]!;
  return FROM_A_LIBRARY.test(own) || KNOWN_BY_NAME.test(own) || KNOWN_BY_TYPES.test(name);
}

/** A SYCL kernel is named by a type: one given for the purpose, a functor, or a lambda. */
export function syclName(demangled: string): string {
  let name = demangled.replace(/^typeinfo name for /, '');
  // Of `f(int)::{lambda(handler&)#2}::operator()(handler&) const::inner`, the scopes' names stay.
  for (let earlier = ''; earlier !== name; ) {
    earlier = name;
    name = name.replace(/\([^()]*\)( const)?/g, '');
  }
  name = name.replace(/::operator|[{}]/g, '').replace(/^sycl::[\w:]*kernel_wrapper<(.*)>$/, '$1');
  const [, migrated] = /^dpct_kernel_name<(?:[\w#]+::)*(\w+?)_[\da-f]{6}\b/.exec(name) ?? [];
  return migrated ?? (/lambda#\d+$/.test(name) ? name : name.replace(/^([\w#]+::)+/, ''));
}
